"""Whole runs made in this process, and the commands that read them."""

import json
from contextlib import ExitStack

from flows.cli.app import app
from flows.execution.mlflow_runs import mlflow_runs
from flows.execution.recipe_run import RecipeRun
from flows.planning.plan import make_plan
from flows.recipes.schema import Recipe
from tasks.tracking.tracker import Tracker
from tests.support.jobs import jobs_in_process

ODD_NAMES = ["<script>alert(1)</script>", "'); DROP TABLE x; --", "=1+1"]


def recorded_run(workspace, *, tracked=False, **settings):
    """Runs a recipe as `kgloom run` does, but without Prefect, and only if `tracked` with MLflow."""
    recipe = Recipe.model_validate({"resources": {"workers": 1}} | settings)
    run = RecipeRun.of("test", recipe, make_plan(recipe, workspace), workspace)
    with run.recording(), jobs_in_process(), ExitStack() as stack:
        run.execute([stack.enter_context(mlflow_runs(run, Tracker(workspace), {}))] if tracked else [])
        run.raise_failures()
    return run.record


def command(workspace, capsys):
    def call(*arguments):
        capsys.readouterr()
        app([*map(str, arguments), "--workspace", str(workspace.root), "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return call
