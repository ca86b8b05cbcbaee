"""Which errors are worth another try, and the Prefect task options that give it."""

import errno
from concurrent.futures import BrokenExecutor
from typing import Any

from mlflow.exceptions import MlflowException
from prefect.cache_policies import NO_CACHE

from flows.execution.failures import stops_the_run
from tasks.core.job_runner import JobKilled

RETRY_AFTER_SECONDS = [5.0, 60.0]
PERMANENT_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)
RETRIED: dict[str, Any] = {
    "retries": len(RETRY_AFTER_SECONDS),
    "retry_delay_seconds": RETRY_AFTER_SECONDS,
    "retry_condition_fn": lambda task, run, state: is_transient(state.data),
    # Caching is the workspace's job.
    "cache_policy": NO_CACHE,
    "persist_result": False,
}


def is_transient(error: object) -> bool:
    """Tell a killed worker, a network error or a busy server from bad input, a bug or a full disk."""
    if isinstance(error, BaseException) and stops_the_run(error):
        return False
    if isinstance(error, MlflowException):
        return bool(error.get_http_status_code() >= 500)
    if isinstance(error, OSError):
        return error.errno not in PERMANENT_ERRNOS
    return isinstance(error, JobKilled | BrokenExecutor)
