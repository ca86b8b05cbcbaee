"""The plan that trains a run's model again on each fold of its graph."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from flows.planning.plan import ModelPlanner, Plan
from flows.recipes.schema import Recipe
from kgmodels.errors import BadInput
from tasks.core.step import Manifest, Output, Step, StepContext
from tasks.core.workspace import Workspace
from tasks.inference.error_detection import fold_step
from tasks.runs.lineage import Lineage
from tasks.runs.trained_model import Origin


@dataclass(frozen=True, eq=False, kw_only=True)
class EarlierStep(Step):
    """A step of an earlier run. It is found by its stored key, since its sources may have changed."""

    stored_key: str

    def key(self, inputs: Mapping[str, Output]) -> str:
        return self.stored_key


def _earlier_step(manifest: Manifest, manifests: Mapping[str, Manifest], steps: dict[str, Step]) -> Step:
    """Rebuild a step and its inputs from a run's `manifests`, by digest. `steps` collects each once."""

    def refuse(context: StepContext) -> None:
        raise BadInput(f"The run's {manifest.stage} output is missing or damaged. Run its recipe again.")

    if manifest.key not in steps:
        inputs = {
            role: _earlier_step(manifests[source["digest"]], manifests, steps)
            for role, source in manifest.inputs.items()
        }
        steps[manifest.key] = EarlierStep(
            manifest.stage, manifest.name, 0, manifest.settings, inputs, refuse, stored_key=manifest.key
        )
    return steps[manifest.key]


def plan_folds(
    origin: Origin, recipe: Recipe, name: str, folds: int, workspace: Workspace
) -> tuple[Plan, dict[Step, Step]]:
    """Return the plan for the model `name`, and each fold's split step with its training step."""
    manifests = {manifest.digest: manifest for _, manifest in Lineage.of(origin.record, workspace).steps}
    split = _earlier_step(origin.split.manifest, manifests, {})
    plan, trainings = Plan(recipe.evaluate), {}
    for number in range(folds):
        fold = plan.add(replace(fold_step(number, folds, recipe.seed), inputs={"split": split}))
        trainings[fold] = ModelPlanner(plan, recipe, {"split": fold}, workspace).train(name, recipe.seed)
    return plan, trainings
