"""What a run tells Prefect's server beyond its tasks' states."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId, FlowRunFilterName
from prefect.logging.handlers import APILogHandler
from prefect.states import Crashed, State

RECORDING_SECONDS = 30

log = logging.getLogger("kgloom")


def name_flow_run(flow_run: str, name: str) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run), name=name)


@contextmanager
def warnings_in_prefect() -> Iterator[None]:
    log.addHandler(handler := APILogHandler())
    try:
        yield
    finally:
        log.removeHandler(handler)


def end_as_crashed(run: str) -> None:
    """By name, since a run can be killed before it has noted its flow run's id."""
    crashed: State = Crashed(message="Its process was killed.")
    with get_client(sync_client=True) as client:
        named = FlowRunFilter(name=FlowRunFilterName(like_=run))
        for task_run in client.read_task_runs(flow_run_filter=named):
            if not (task_run.state and task_run.state.is_final()):
                client.set_task_run_state(task_run.id, crashed, force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=named):
            if not (flow_run.state and flow_run.state.is_final()):
                client.set_flow_run_state(flow_run.id, crashed, force=True)


def await_recording(flow_run: str, tasks: int) -> None:
    """Logs and task runs reach the server some time later. Leaving earlier could lose them."""
    APILogHandler().flush()
    own = FlowRunFilter(id=FlowRunFilterId(any_=[UUID(flow_run)]))
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            # The server sends at most 200 at a time.
            pages = (
                client.read_task_runs(flow_run_filter=own, offset=at, limit=200)
                for at in range(0, tasks, 200)
            )
            if sum(bool(run.state and run.state.is_final()) for page in pages for run in page) >= tasks:
                return
            time.sleep(0.2)
    log.warning("Prefect's server has not recorded every task run. The results are not affected.")
