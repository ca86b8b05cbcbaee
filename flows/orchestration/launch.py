"""Runs a recipe as a Prefect flow in this process, against the workspace's server or a team's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flows.execution.failures import is_damaged_store, is_disk_full
from flows.execution.recipe_run import RecipeRun
from flows.orchestration.prefect_server import connected, wait_until_ready
from tasks.core.workspace import Workspace
from tasks.runs.records import ModelsFailed, RunRecord
from tasks.tracking.stores import check_store, mlflow_store, prefect_store


def launch(run: RecipeRun, **parameters: Any) -> RunRecord:
    """Runs the plan as a Prefect flow, and returns its record. Prefect's UI shows the `parameters`.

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
        can_record = True
        try:
            run_recipe(**{"recipe": record.recipe, "workspace": str(workspace.root)} | parameters)
        except Exception as error:
            can_record = not is_disk_full(error) or bool(record.failures)
            raise
        finally:
            if record.prefect_run and can_record:
                await_recording(record.prefect_run, pipeline.tasks.started)
    return record


@contextmanager
def _naming_damage(workspace: Workspace) -> Iterator[None]:
    """Damage deep inside a store shows only when a query reaches it."""
    try:
        yield
    except Exception as error:
        if is_damaged_store(error) or type(error).__name__ == "PrefectHTTPStatusError":
            for store in (mlflow_store(workspace), prefect_store(workspace)):
                check_store(store, thorough=True)
        raise
