"""Starts a run from the command line: the environment and the server first, and only then Prefect."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from flows.orchestration.prefect_server import prefect_server, wait_until_ready
from flows.planning.plan import Plan
from flows.recipes.schema import Recipe
from tasks.core.code_version import code_version
from tasks.core.progress import console
from tasks.core.workspace import Workspace
from tasks.runs.records import ModelsFailed, RunRecord


@contextmanager
def recorded(name: str, recipe: Recipe, plan: Plan, workspace: Workspace) -> Iterator[RunRecord]:
    models = {
        name: {"model": choice.model}
        | asdict(choice.settings)
        | ({"folder": choice.folder} if choice.folder else {})
        for name, choice in plan.models.items()
    }
    record = RunRecord(Path(name).stem, recipe.model_dump() | {"models": models}, code=code_version())
    console.print(f"Run {record.run} of {record.recipe}, in {workspace.root}")
    with record.running(workspace):
        yield record


def launch(name: str, recipe: Recipe, plan: Plan, workspace: Workspace, rerun: str | None) -> RunRecord:
    """Returns also if only some of the models failed."""
    with suppress(ModelsFailed), recorded(name, recipe, plan, workspace) as record, prefect_server(workspace):
        # kgloom reports on the console by itself. Prefect's log still reaches its server.
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        # These imports and MLflow's schema take about as long as the server does to start.
        from prefect import flow

        from flows.orchestration.flow import Pipeline
        from flows.orchestration.prefect_client import await_recording
        from tasks.tracking.tracker import Tracker

        tracker = Tracker(workspace)
        wait_until_ready(workspace)
        pipeline = Pipeline(plan, recipe, workspace, record, tracker, rerun)

        @flow(name="kgloom", flow_run_name=_literal(record.title), persist_result=False)
        def run_recipe() -> None:
            pipeline.run()

        try:
            run_recipe()
        finally:
            if record.prefect_run:
                await_recording(record.prefect_run, len(pipeline.task_runs))
    return record


def _literal(name: str) -> str:
    """Prefect reads a run's name as a format string."""
    return name.replace("{", "{{").replace("}", "}}")
