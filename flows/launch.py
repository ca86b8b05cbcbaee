"""Starts a run from the command line: the environment and the server first, and only then Prefect."""

import os
from dataclasses import asdict
from pathlib import Path

from flows.plan import Plan
from flows.recipe import Recipe
from flows.server import prefect_server, wait_until_ready
from tasks.progress import console
from tasks.runs import RunRecord
from tasks.workspace import Workspace


def launch(name: str, recipe: Recipe, plan: Plan, workspace: Workspace, rerun: str | None) -> RunRecord:
    models = {name: {"model": choice.model} | asdict(choice.settings) for name, choice in plan.models.items()}
    record = RunRecord(Path(name).stem, recipe.model_dump() | {"models": models})
    console.print(f"Run {record.run} of {record.recipe}, in {workspace.root}")
    with prefect_server(workspace):
        # kgloom reports on the console by itself. Prefect's log still reaches its server.
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        # These imports and MLflow's schema take about as long as the server does to start.
        from flows.pipeline import Pipeline
        from tasks.tracking import Tracker

        tracker = Tracker(workspace)
        wait_until_ready(workspace)
        Pipeline(plan, workspace, recipe.resources, record, tracker, rerun).run()
    return record
