"""Variables that the libraries read when they are imported. The user's own values win."""

import os

from tasks.core.settings import HOST

DEFAULTS = {
    "DO_NOT_TRACK": "true",
    # By default torch's idle threads spin so long that training is ten times slower on a busy machine.
    "GOMP_SPINCOUNT": "1000",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    # MLflow's server would fetch language models' prices from GitHub.
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def set_defaults() -> None:
    """Set those that the user has not, and keep a proxy out of the way to our own servers."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if exempt != "*" and HOST not in exempt.split(","):
        os.environ["no_proxy"] = f"{exempt},{HOST}".lstrip(",")
