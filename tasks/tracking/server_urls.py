"""The URLs of the two UIs, for links between them, and health checks of a team's servers."""

import os
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from dataclasses import dataclass

from kgmodels.errors import BadInput
from tasks.core.settings import HOST
from tasks.core.workspace import Workspace, read_json, write_json

PREFECT_PORT, MLFLOW_PORT = 4200, 5000
TIMEOUT_SECONDS = 5
LAST_URLS = "ui.json"
SERVER_VARIABLES = {"Prefect": "PREFECT_API_URL", "MLflow": "MLFLOW_TRACKING_URI"}


@dataclass(frozen=True)
class ServerUrls:
    """The base URLs of Prefect and MLflow."""

    prefect: str = f"http://{HOST}:{PREFECT_PORT}"
    mlflow: str = f"http://{HOST}:{MLFLOW_PORT}"
    prefect_path: str = "/v2"
    """Where the server has its current UI. A link without this opens the old one."""

    @classmethod
    def of(cls, workspace: Workspace, team_prefect: str | None = None) -> "ServerUrls":
        """Return a team's servers, and else those with which `kgloom ui` last served this workspace."""
        last = cls()
        # The next `kgloom ui` writes the file again, and corrects the links.
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = read_json(workspace.root / LAST_URLS)
            last = cls(stored["prefect"], stored["mlflow"])
        mlflow = team_server("MLFLOW_TRACKING_URI") or last.mlflow
        return cls(without_password(team_prefect), mlflow, "") if team_prefect else cls(last.prefect, mlflow)

    @property
    def prefect_ui(self) -> str:
        """The base URL of Prefect's pages."""
        return self.prefect + self.prefect_path

    def remember(self, workspace: Workspace) -> None:
        """Store the URLs, for the links that later runs write."""
        write_json(workspace.folder() / LAST_URLS, {"prefect": self.prefect, "mlflow": self.mlflow})


def without_password(url: str) -> str:
    """Remove the credentials from a URL that will be shown or stored."""
    parts = urllib.parse.urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")


def team_server(variable: str) -> str | None:
    """Return the HTTP URL that an environment variable holds, if any, without its password."""
    url = os.environ.get(variable, "")
    return without_password(url) if url.startswith(("http://", "https://")) else None


def require_team_servers(*needed: str) -> None:
    """Refuse a team's server that is down, by default either. Its client would retry for minutes."""
    for name in needed or SERVER_VARIABLES:
        variable = SERVER_VARIABLES[name]
        if (url := team_server(variable)) and (error := health_check_error(f"{url}/health", TIMEOUT_SECONDS)):
            raise BadInput(
                f"The {name} server at {url} does not answer ({error}). Start it, or unset {variable} to use "
                "the workspace's own store."
            )


def health_check_error(url: str, timeout: float) -> str | None:
    """Return why the server at `url` is unreachable, or None if it responds.

    Credentials and certificates are left to the clients.
    """
    is_local = urllib.parse.urlsplit(url).hostname == HOST
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if is_local else None))
    try:
        opener.open(url, timeout=timeout).close()
    except urllib.error.HTTPError as error:
        return str(error) if error.code >= 500 else None
    except OSError as error:
        cause = getattr(error, "reason", error)
        return None if hasattr(cause, "verify_code") else str(cause)
    return None
