"""Runs recipes with probes in this process."""

import yaml

from flows.planning.plan import make_plan
from flows.recipes.loader import load_recipe
from kgmodels.jobs import train as jobs
from kgmodels.jobs.probe import probe
from tasks.core.cache import run_step
from tasks.core.step import Resources
from tasks.core.workspace import write_json
from tasks.probes import context as trial
from tasks.train import step as train

ON_CPU = {"device": "cpu", "precision": "fp32"}


def make_probed(tmp_path, workspace, monkeypatch):
    def run_here(context, job, description):
        write_json(context.scratch / jobs.JOB_FILE, vars(job))
        {"train": jobs.train, "probe": probe}[job.action](context.scratch, lambda event: None)

    monkeypatch.setattr(train, "run_job", run_here)
    monkeypatch.setattr(trial, "run_job", run_here)

    def run(**recipe):
        """The outputs by model and name, and under "built" the steps that ran."""
        (tmp_path / "recipe.yaml").write_text(
            yaml.safe_dump({"models": {"untouched": None}} | recipe, sort_keys=False)
        )
        plan, outputs, done = (
            make_plan(load_recipe(str(tmp_path / "recipe.yaml")), workspace),
            {},
            {"built": []},
        )
        for step, model in plan.steps.items():
            inputs = {role: outputs[source] for role, source in step.inputs.items()}
            outputs[step], is_new = run_step(step, inputs, workspace, Resources(workers=1))
            done[model, step.name] = outputs[step]
            done["built"] += [(step.stage, model, step.name)] * is_new
        return done

    return run
