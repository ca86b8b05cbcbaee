"""Whole runs made in this process, and the commands that read them."""

import json
from unittest import mock

from flows.cli import app as cli
from flows.orchestration.launch import recorded
from flows.planning.plan import make_plan
from flows.recipes.schema import Recipe
from kgmodels.jobs import train as jobs
from tasks.core.cache import run_step
from tasks.core.step import Resources
from tasks.core.workspace import write_json
from tasks.evaluate import results as common
from tasks.runs.records import StepRecord
from tasks.runs.results import collect_results
from tasks.train import step as train

ODD_NAMES = ["<script>alert(1)</script>", "'); DROP TABLE x; --", "=1+1"]


def _run_here(context, job, description):
    def report(event):
        if event["event"] == "metrics":
            context.log_metrics(event["metrics"], event["step"])

    write_json(context.scratch / jobs.JOB_FILE, vars(job))
    (jobs.train if isinstance(job, jobs.TrainingJob) else jobs.evaluate)(context.scratch, report)


def recorded_run(workspace, **settings):
    """What `kgloom run` leaves in a workspace, without the seconds that Prefect takes to start."""
    recipe = Recipe.model_validate(settings)
    plan, outputs, results = make_plan(recipe, workspace), {}, []
    with recorded("test", recipe, plan, workspace) as record:
        pass
    with (
        workspace.holding(),
        mock.patch.object(train, "run_job", _run_here),
        mock.patch.object(common, "run_job", _run_here),
    ):
        for step, model in plan.steps.items():
            inputs = {role: outputs[needed] for role, needed in step.inputs.items()}
            output = outputs[step] = run_step(step, inputs, workspace, Resources(workers=1))[0]
            path = output.path.relative_to(workspace.root).as_posix()
            record.stages.append(StepRecord(step.stage, step.name, model, "ran", 0, path))
            if "result" in output.manifest.facts:
                results.append((model, step.name, None, output.manifest.facts["result"]))
    record.results, record.status = collect_results(results), "finished"
    record.save(workspace)
    return record


def command(workspace, capsys):
    def call(*arguments):
        capsys.readouterr()
        cli.app([*map(str, arguments), "--workspace", str(workspace.root), "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return call
