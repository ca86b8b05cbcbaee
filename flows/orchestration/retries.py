"""Which faults are worth another try, and how a killed run is put on record."""

import errno
from concurrent.futures import BrokenExecutor

from mlflow.exceptions import MlflowException

from flows.orchestration.prefect_client import end_as_crashed
from tasks.core.job_runner import JobKilled
from tasks.core.workspace import Workspace
from tasks.runs.records import list_runs
from tasks.tracking.tracker import Tracker

RETRY_AFTER_SECONDS = [5.0, 60.0]
PERMANENT_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EPERM, errno.EROFS)


def is_transient(error: object) -> bool:
    """A killed worker, a network's hiccup or a busy server; not bad input, a bug or a full disk."""
    if isinstance(error, MlflowException):
        return bool(error.get_http_status_code() >= 500)
    if isinstance(error, OSError):
        return error.errno not in PERMANENT_ERRNOS
    return isinstance(error, JobKilled | BrokenExecutor)


def reconcile_killed_runs(workspace: Workspace, tracker: Tracker) -> None:
    for record in list_runs(workspace):
        if record.status == "killed" and not record.settled:
            tracker.end_as_killed(record.run)
            end_as_crashed(record.run)
            record.settled = True
            record.save(workspace)
