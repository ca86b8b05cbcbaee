"""Error detection: finds a graph's least plausible facts by cross-validation."""

import logging
from collections.abc import Callable

from flows.execution.recipe_run import RecipeRun
from flows.planning.cross_validation import plan_folds
from flows.recipes.schema import Recipe
from kgmodels.errors import BadInput
from tasks.core.progress import console
from tasks.core.workspace import Workspace
from tasks.inference.error_detection import ERROR_COLUMNS, MIN_RELATION_FACTS, least_plausible_in_fold
from tasks.inference.user_tables import Row, UserTable
from tasks.runs.trained_model import TrainedModel

log = logging.getLogger("kgloom")


def least_plausible(
    trained: TrainedModel, workspace: Workspace, folds: int, top: int, launch: Callable[[RecipeRun], object]
) -> UserTable:
    """Return the `top` facts with the lowest probability under a model that was trained without them.

    Unless all the folds' trainings are cached, `launch` runs them as a run of their own.
    """
    trained.predictor.require("triple_classification")
    if not (origin := trained.origin):
        raise BadInput("--least-plausible trains the model again, so it needs a run's model, not a folder.")
    recipe = Recipe.from_stored(origin.record.settings)
    if recipe.choice(trained.name).folder:
        raise BadInput(
            "--least-plausible trains the model again, so it needs one that the run trained itself."
        )
    plan, trainings = plan_folds(origin, recipe, trained.name, folds, workspace)
    if len(outputs := plan.cached(workspace, None)) < len(plan.steps):
        run = RecipeRun.of(origin.record.recipe, recipe, plan, workspace)
        run.record.recipe, run.record.parent = f"{origin.record.recipe}-folds", origin.record.run
        launch(run)
        if run.errors:
            raise next(iter(run.errors.values()))
        outputs = {step: result.output for step, result in run.results.items()}
    rows: list[Row] = []
    unjudged = 0
    for fold, training in trainings.items():
        found, skipped = least_plausible_in_fold(outputs[training], outputs[fold], top)
        rows, unjudged = rows + found, unjudged + skipped
    console.print("Probabilities are calibrated in each fold, against as many randomly corrupted triples.")
    if unjudged:
        log.warning(
            "%d facts were not judged: the other folds lack their entity, or train on fewer than %d facts of "
            "their relation.",
            unjudged,
            MIN_RELATION_FACTS,
        )
    rows.sort(key=lambda row: (row["probability"] or 0, row["score"]))
    return UserTable(rows[:top], dict(ERROR_COLUMNS))
