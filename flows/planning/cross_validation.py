"""The plan that trains a run's model again on each fold of its graph."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from flows.planning.plan import ModelPlanner, Plan
from flows.recipes.schema import Recipe
from kgmodels.errors import BadInput
from tasks.core.step import Output, Step, StepContext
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


def _refuse(context: StepContext) -> None:
    raise BadInput("An output of the model's run is missing or damaged. Run its recipe again.")


def _earlier_split(origin: Origin, workspace: Workspace) -> Step:
    """Return the run's split step with all its inputs, so that the folds' lineage reaches the sources."""
    steps: dict[str, Step] = {}
    for made in Lineage.of(origin.record, workspace).leading_to(origin.split.manifest):
        inputs = {role: steps[source["digest"]] for role, source in made.inputs.items()}
        step = EarlierStep(made.stage, made.name, 0, made.settings, inputs, _refuse, stored_key=made.key)
        steps[made.digest] = step
    return step


def plan_folds(
    origin: Origin, recipe: Recipe, name: str, folds: int, workspace: Workspace
) -> tuple[Plan, dict[Step, Step]]:
    """Return the plan for the model `name`, and each fold's split step with its training step."""
    split = _earlier_split(origin, workspace)
    plan, trainings = Plan(recipe.evaluate), {}
    for number in range(folds):
        fold = plan.add(replace(fold_step(number, folds, recipe.seed), inputs={"split": split}))
        trainings[fold] = ModelPlanner(plan, recipe, {"split": fold}, workspace).train(name, recipe.seed)
    return plan, trainings
