"""What a run tells Prefect's server beyond its tasks' states."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId, FlowRunFilterName
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler
from prefect.settings import get_current_settings
from prefect.states import Crashed, State

from flows.orchestration.prefect_server import uses_own_prefect
from tasks.core.workspace import Workspace
from tasks.tracking.server_urls import ServerUrls

FINAL_STATES = ["COMPLETED", "FAILED", "CANCELLED", "CRASHED"]

log = logging.getLogger("kgloom")


def server_urls(workspace: Workspace) -> ServerUrls:
    """Return the UIs' URLs. Prefect itself knows a team's, which for Prefect Cloud is not the API's host."""
    return ServerUrls.of(workspace, None if uses_own_prefect(workspace) else get_current_settings().ui_url)


def name_flow_run(flow_run: str, name: str) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run), name=name)


@contextmanager
def warnings_in_prefect() -> Iterator[None]:
    """Copy this flow run's warnings to Prefect's log."""
    handler, own = APILogHandler(), FlowRunContext.get()
    # Another thread may be running another flow.
    handler.addFilter(lambda record: FlowRunContext.get() is own)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def end_as_crashed(run: str, ended: datetime) -> list[str]:
    """Mark a killed run's flow runs and task runs as crashed, and return the flow runs' ids.

    They are found by name, since a run can be killed before it has noted its flow run's id.
    """
    crashed: State = Crashed(message=f"Its process was killed at about {ended:%Y-%m-%d %H:%M:%S} UTC.")
    with get_client(sync_client=True) as client:
        named = FlowRunFilter(name=FlowRunFilterName(like_=run))
        for task_run in client.read_task_runs(flow_run_filter=named):
            if not (task_run.state and task_run.state.is_final()):
                client.set_task_run_state(task_run.id, crashed, force=True)
        flow_runs = client.read_flow_runs(flow_run_filter=named)
        for flow_run in flow_runs:
            if not (flow_run.state and flow_run.state.is_final()):
                client.set_flow_run_state(flow_run.id, crashed, force=True)
    return [str(flow_run.id) for flow_run in flow_runs]


def await_recording(flow_run: str, tasks: int, timeout: float) -> None:
    """Wait until the server has the run's logs and task runs, which reach it some time later."""
    APILogHandler().flush()
    # This also ends the worker, which would send the next run's events to this run's server.
    EventsWorker.drain_all(timeout=timeout)
    ended = {
        "flow_runs": FlowRunFilter(id=FlowRunFilterId(any_=[UUID(flow_run)])).model_dump(mode="json"),
        "task_runs": {"state": {"type": {"any_": FINAL_STATES}}},
    }
    deadline = time.monotonic() + timeout
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if client.request("POST", "/task_runs/count", json=ended).json() >= tasks:
                return
            time.sleep(0.1)
    log.warning("Prefect's server has not recorded every task run. The results are not affected.")
