"""Runs recipes with probes in this process."""

import yaml

from flows.planning.plan import make_plan
from flows.recipes.loader import load_recipe
from tests.support.stages import built, run_plan

ON_CPU = {"device": "cpu", "precision": "fp32"}


def make_probed(tmp_path, workspace):
    def run(**recipe):
        """The outputs by model and name, and under "built" the steps that ran."""
        file = tmp_path / "recipe.yaml"
        file.write_text(yaml.safe_dump({"models": {"untouched": None}} | recipe, sort_keys=False))
        results = run_plan(make_plan(load_recipe(str(file)), workspace), workspace).values()
        return {(done.record.model, done.record.name): done.output for done in results} | {
            "built": built(results)
        }

    return run
