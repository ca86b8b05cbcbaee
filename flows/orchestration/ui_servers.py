"""Serves the Prefect and MLflow UIs on a workspace, for as long as the command runs."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import psutil

from flows.orchestration.prefect_server import (
    START_SECONDS,
    STOP_SECONDS,
    connected,
    listen,
    wait_until_ready,
)
from tasks.core.settings import HOST
from tasks.core.workspace import Workspace
from tasks.tracking.server_urls import health_check_error
from tasks.tracking.stores import update_links

# Ends its process group when its standard input closes, which the system sees to even after `kill -9`.
PARENT_DEATH_WRAPPER = ["sh", "-c", 'exec 3<&0; (read _ <&3; kill 0) & exec "$@"', "sh"]

log = logging.getLogger("kgloom")


@contextmanager
def serving(workspace: Workspace, prefect_port: int, mlflow_port: int) -> Iterator[dict[str, str]]:
    """Serve both UIs, and yield each one's base URL and that of its list of runs.

    A team's server is named, not started. Ctrl-C and SIGTERM end the block quietly.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with connected(workspace, prefect_port) as api, ExitStack() as stack:
        from flows.orchestration.killed_runs import reconcile_killed_runs
        from flows.orchestration.prefect_client import server_urls
        from tasks.tracking.tracker import Tracker

        tracker, urls = Tracker(workspace), server_urls(workspace)
        if not tracker.uri.startswith(("http://", "https://")):
            url = stack.enter_context(_mlflow_server(workspace, tracker.uri, mlflow_port))
            urls = replace(urls, mlflow=url)
        if api:
            urls = replace(urls, prefect=api.removesuffix("/api"))
            if prefect_port and urls.prefect != f"http://{HOST}:{prefect_port}":
                log.warning(
                    "Prefect is not on port %d: either that is taken, or a run of this workspace has its "
                    "server up already. To have that port, start this command before any run.",
                    prefect_port,
                )
        wait_until_ready(workspace)
        reconcile_killed_runs(workspace, tracker)
        urls.remember(workspace)
        update_links(workspace, urls)
        runs = {"prefect_runs": f"{urls.prefect_ui}/runs", "mlflow_runs": tracker.link()}
        with suppress(KeyboardInterrupt):
            yield {"prefect": urls.prefect, "mlflow": urls.mlflow} | runs


@contextmanager
def _mlflow_server(workspace: Workspace, store: str, port: int) -> Iterator[str]:
    with listen(port) as probe:
        port = probe.getsockname()[1]
    home, url = workspace.folder("mlflow"), f"http://{HOST}:{port}"
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", store, "--no-serve-artifacts"]
    command += ["--default-artifact-root", (home / "artifacts").as_uri()]
    # These serve language-model applications, with several more processes.
    unused = ("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "MLFLOW_ENABLE_AI_GATEWAY")
    environment = dict.fromkeys(unused, "false") | dict(os.environ)
    with (
        (home / "server.log").open("w") as output,
        psutil.Popen(
            [*PARENT_DEATH_WRAPPER, *command],
            env=environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while health_check_error(f"{url}/health", 1):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MLflow's server did not start. See {home / 'server.log'}.")
                time.sleep(0.2)
            yield url
        finally:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                workers = server.children(recursive=True)
                os.killpg(server.pid, signal.SIGTERM)
                for worker in psutil.wait_procs(workers, STOP_SECONDS)[1]:
                    worker.kill()
