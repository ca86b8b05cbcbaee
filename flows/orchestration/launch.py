"""Runs a recipe as a Prefect flow in this process, against the workspace's server or a team's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flows.execution.failures import is_disk_full, stops_the_run
from flows.execution.recipe_run import RecipeRun
from flows.orchestration.prefect_server import connected, wait_until_ready
from kgmodels.errors import BadInput
from tasks.core.workspace import Workspace
from tasks.runs.records import ModelsFailed, RunRecord
from tasks.tracking.stores import check_store, mlflow_store, prefect_store

RECORDING_SECONDS, RECORDING_SECONDS_AFTER_LOSS = 30, 3


def launch(run: RecipeRun, **parameters: Any) -> RunRecord:
    """Run the plan as a Prefect flow, and return its record. Prefect's UI shows the `parameters`.

    If only some models fail, they are listed in `record.failures`. Any other error is raised.
    """
    workspace, record = run.workspace, run.record
    with suppress(ModelsFailed), run.recording(), _naming_damage(workspace), connected(workspace):
        # These imports and MLflow's schema take about as long as the server does to start.
        from prefect import flow

        from flows.orchestration.flow import Pipeline
        from flows.orchestration.prefect_client import await_recording
        from flows.orchestration.prefect_tasks import literal
        from tasks.tracking.tracker import Tracker

        pipeline = Pipeline(run, Tracker(workspace))

        # The parameters are only shown. They have the names of a deployment's.
        @flow(name="kgloom", flow_run_name=literal(record.title), persist_result=False)
        def run_recipe(
            recipe: str,
            workspace: str,
            folder: str | None = None,
            settings: list[str] | None = None,
            models: list[str] | None = None,
            until: str | None = None,
            rerun: str | None = None,
        ) -> None:
            pipeline.execute()

        wait_until_ready(workspace)
        timeout = RECORDING_SECONDS
        try:
            run_recipe(parameters.pop("recipe", record.recipe), str(workspace.root), **parameters)
        except Exception as error:
            # The server may have dropped some events meanwhile, and those never arrive.
            timeout = RECORDING_SECONDS_AFTER_LOSS if stops_the_run(error) else timeout
            raise
        finally:
            if record.prefect_run:
                await_recording(record.prefect_run, pipeline.tasks.started, timeout)
    return record


@contextmanager
def _naming_damage(workspace: Workspace) -> Iterator[None]:
    """Check both stores after an unexpected error. Deep damage shows only when a query reaches it."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, BadInput | ModelsFailed) and not is_disk_full(error):
            for store in (mlflow_store(workspace), prefect_store(workspace)):
                check_store(store, thorough=True)
        raise
