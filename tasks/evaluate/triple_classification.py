"""Triple classification: true or false, by thresholds that are fitted on validation triples."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgmodels.data.negative_sampling import corruptions, hashed
from kgmodels.scoring.calibration import calibration_error
from kgmodels.scoring.metrics import auc
from kgmodels.scoring.scorer import Scorer
from kgmodels.scoring.thresholds import fit_thresholds
from tasks.core.tables import write_table
from tasks.evaluate.context import EvaluationContext
from tasks.evaluate.results import empty_result
from tasks.evaluate.summary import summarise

FOLDS = 5


class Labelled(NamedTuple):
    triples: np.ndarray
    labels: np.ndarray


def _labelled(evaluation: EvaluationContext, split: str) -> Labelled:
    """The split's triples with the source's negatives, or else with one corruption of each."""
    held = evaluation.held
    true, false = held.true[split], held.false[split]
    if not len(held.false[held.split]) or not len(false):
        # Validation's negatives are checked against no test triple, since thresholds follow from them.
        visible = held.as_seen_from(split)
        rng = np.random.default_rng([evaluation.seed, split == "test"])
        false = corruptions(true, visible.known, visible.candidates(split), rng)
        evaluation.step.drops.add(
            f"{split} triple for which no false one was found", "", len(true) - len(false)
        )
    return Labelled(np.concatenate([true, false]), np.arange(len(true) + len(false)) < len(true))


def _decide(
    scorer: Scorer, valid: Labelled, asked: Labelled, relations: int
) -> tuple[np.ndarray, np.ndarray]:
    """The asked triples' scores and thresholds. Validation's own come from its other folds."""
    fitted = scorer.triples(valid.triples)

    def thresholds(rows: np.ndarray | slice) -> np.ndarray:
        found = fit_thresholds(fitted[rows], valid.labels[rows], valid.triples[rows, 1], relations)
        return found[asked.triples[:, 1]]

    if asked is not valid:
        return scorer.triples(asked.triples), thresholds(slice(None))
    folds = np.argsort(hashed(*valid.triples.T)).argsort() % FOLDS
    return fitted, np.choose(folds, [thresholds(folds != fold) for fold in range(FOLDS)])


def classify_triples(evaluation: EvaluationContext) -> dict[str, Any]:
    held = evaluation.held
    valid = _labelled(evaluation, "valid")
    asked = valid if held.split == "valid" else _labelled(evaluation, held.split)
    for split, labels in ((held.split, asked.labels), ("valid", valid.labels)):
        if labels.all() or not labels.any():
            lacking = "no false triple to set against the" if labels.any() else "no"
            return empty_result("accuracy", ["auc"], f"there is {lacking} {split} triple")

    relations, labels = len(evaluation.graph.relations), asked.labels
    scorer = evaluation.scorer()
    scores, thresholds = _decide(scorer, valid, asked, relations)
    called = scores > thresholds
    columns = {"label": labels, "score": scores, "threshold": thresholds, "predicted": called}
    write_table(evaluation.step.out / "classifications", pa.table(evaluation.spelt(asked.triples) | columns))

    baselines = {"majority": labels == (valid.labels.mean() >= 0.5)}
    baselines["frequency"] = labels == np.greater(
        *_decide(evaluation.baselines()["frequency"], valid, asked, relations)
    )
    is_right = called == labels
    found = summarise(
        evaluation,
        "accuracy",
        is_right,
        baselines,
        lambda chosen: {"accuracy": float(is_right[chosen].mean())},
        asked.triples,
        {"entities": evaluation.by_novelty(asked.triples)},
    )
    found["metrics"] |= {
        "auc": auc(scores[labels], scores[~labels]),
        "given_negatives": len(held.false[held.split]),
    }
    if (calibration := evaluation.model().calibration) and (is_scored := np.isfinite(scores)).any():
        probabilities = calibration.probabilities(scores[is_scored])
        found["metrics"]["calibration_error"] = calibration_error(probabilities, labels[is_scored])
    if scorer.decision_threshold is not None:
        found["metrics"]["argmax_accuracy"] = float(np.mean((scores > scorer.decision_threshold) == labels))
    return found
