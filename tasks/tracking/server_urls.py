"""Where the two UIs are, for links between them; and whether a team's server answers."""

import os
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import asdict, dataclass

from kgmodels.errors import BadInput
from tasks.core.settings import HOST
from tasks.core.workspace import Workspace, read_json, write_json

PREFECT_PORT, MLFLOW_PORT = 4200, 5000
TIMEOUT_SECONDS = 5
REMEMBERED = "ui.json"


@dataclass(frozen=True)
class ServerUrls:
    prefect: str = f"http://{HOST}:{PREFECT_PORT}"
    mlflow: str = f"http://{HOST}:{MLFLOW_PORT}"

    @classmethod
    def of(cls, workspace: Workspace) -> "ServerUrls":
        """A team's servers, else where `kgloom ui` last served this workspace."""
        file = workspace.root / REMEMBERED
        last = cls(**read_json(file)) if file.is_file() else cls()
        prefect = None
        if not uses_own_prefect(workspace):
            prefect = os.environ.get("PREFECT_UI_URL") or _server("PREFECT_API_URL").removesuffix("/api")
        return cls(prefect or last.prefect, _server("MLFLOW_TRACKING_URI") or last.mlflow)

    def remember(self, workspace: Workspace) -> None:
        write_json(workspace.folder() / REMEMBERED, asdict(self))


def uses_own_prefect(workspace: Workspace) -> bool:
    return os.environ.get("PREFECT_HOME") == str(workspace.root / "prefect")


def _server(variable: str) -> str:
    """Without its password, since it is shown and stored. Empty unless it is a web address."""
    parts = urllib.parse.urlsplit(os.environ.get(variable, ""))
    if parts.scheme not in ("http", "https"):
        return ""
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")


def require_team_servers() -> None:
    """Both clients would retry for minutes before they said so."""
    for name, variable in (("Prefect", "PREFECT_API_URL"), ("MLflow", "MLFLOW_TRACKING_URI")):
        if (url := _server(variable)) and (fault := health_check_error(f"{url}/health", TIMEOUT_SECONDS)):
            raise BadInput(
                f"The {name} server at {url} does not answer ({fault}). Start it, or unset {variable} to use "
                "the workspace's own store."
            )


def health_check_error(url: str, seconds: float) -> str | None:
    """Why no server answers there, if none does. Credentials and certificates are left to the clients."""
    try:
        urllib.request.urlopen(url, timeout=seconds).close()
    except urllib.error.HTTPError as error:
        return str(error) if error.code >= 500 else None
    except OSError as error:
        cause = getattr(error, "reason", error)
        return None if hasattr(cause, "verify_code") else str(cause)
    return None
