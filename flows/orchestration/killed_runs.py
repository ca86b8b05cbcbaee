"""Tells Prefect and MLflow of runs that were killed, and so could not tell them themselves."""

from datetime import UTC, datetime

from flows.orchestration.prefect_client import end_as_crashed
from flows.orchestration.prefect_server import uses_own_prefect
from tasks.core.workspace import Workspace
from tasks.runs.records import list_runs
from tasks.tracking.stores import backdate_crash
from tasks.tracking.tracker import Tracker


def reconcile_killed_runs(workspace: Workspace, tracker: Tracker) -> None:
    """End each killed run in both stores, at the time of its last heartbeat."""
    for record in list_runs(workspace, with_folds=True):
        if record.status != "killed" or record.settled:
            continue
        ended = datetime.fromtimestamp(record.file(workspace).stat().st_mtime, UTC)
        tracker.end_as_killed(record, ended)
        for flow_run in end_as_crashed(record.run, ended):
            if uses_own_prefect(workspace):
                backdate_crash(workspace, flow_run, ended)
        record.seconds = round(max(0, (ended - datetime.fromisoformat(record.started)).total_seconds()), 3)
        record.settled = True
        record.save(workspace)
