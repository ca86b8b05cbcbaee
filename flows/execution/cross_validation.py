"""Cross-validation over a run's whole graph, to find its least plausible facts."""

import logging

from flows.planning.plan import ModelPlanner, Plan
from flows.recipes.schema import Recipe
from kgmodels.errors import BadInput
from tasks.core.cache import run_step
from tasks.core.progress import console
from tasks.core.workspace import Workspace
from tasks.inference.error_detection import DOUBTED, doubts, fold_step
from tasks.inference.user_tables import Row, UserTable
from tasks.runs.trained_model import Trained

log = logging.getLogger("kgloom")


def least_plausible(trained: Trained, workspace: Workspace, folds: int, top: int) -> UserTable:
    """Each fold trains the model afresh with the run's settings, in steps that are cached like a run's."""
    trained.predictor.require("triple_classification")
    if not (origin := trained.origin):
        raise BadInput("--least-plausible trains the model again, so it needs a run's model, not a folder.")
    recipe = Recipe.model_validate(origin.record.settings)
    if recipe.choice(trained.name).folder:
        raise BadInput(
            "--least-plausible trains the model again, so it needs one that the run trained itself."
        )
    rows: list[Row] = []
    unjudged = 0
    for number in range(folds):
        console.print(f"Fold {number + 1} of {folds}")
        fold, plan = fold_step(number, folds, recipe.seed), Plan(recipe.evaluate)
        training = ModelPlanner(plan, recipe, {"split": fold}, workspace).train(trained.name, recipe.seed)
        outputs = {fold: run_step(fold, {"split": origin.split}, workspace, recipe.resources)[0]}
        for step in plan.steps:
            if step not in outputs:
                inputs = {role: outputs[source] for role, source in step.inputs.items()}
                outputs[step] = run_step(step, inputs, workspace, recipe.resources)[0]
        found, skipped = doubts(outputs[training], outputs[fold], top)
        rows, unjudged = rows + found, unjudged + skipped
    console.print("Probabilities are calibrated in each fold, against as many randomly corrupted triples.")
    if unjudged:
        log.warning("%d facts were not judged: their fold's model met no other fact of a node.", unjudged)
    rows.sort(key=lambda row: (row["probability"] or 0, row["score"]))
    return UserTable(rows[:top], dict(DOUBTED))
