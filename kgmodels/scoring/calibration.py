"""Platt scaling: a logistic curve from scores to probabilities, fitted on validation triples."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kgmodels.data.negative_sampling import corruptions
from kgmodels.data.queries import FilterIndex
from kgmodels.data.validation_set import Validation
from kgmodels.scoring.scorer import Scorer

MAX_TRIPLES = 1000
BINS = 10
NEGATIVES = {
    "given": "false triples from the source",
    "random": "false triples, each with a random entity in place of a true one",
}


@dataclass(frozen=True)
class Calibration:
    """A fitted curve, with the kind of negatives and the numbers of triples that it was fitted on.

    Model folders store these fields by name.
    """

    slope: float
    intercept: float
    negatives: Literal["given", "random"]
    true: int
    false: int

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Convert scores to probabilities, with NaN where the model gave no finite score."""
        logits = self.slope * np.where(np.isfinite(scores), scores.astype(np.float64), 0) + self.intercept
        return np.where(np.isfinite(scores), np.exp(-np.logaddexp(0, -logits)), np.nan)

    def __str__(self) -> str:
        return (
            f"Probabilities are calibrated on {self.true:,} true validation triples against {self.false:,} "
            f"{NEGATIVES[self.negatives]}. They hold for a similar mix of true and false."
        )


def fit_curve(true: np.ndarray, false: np.ndarray) -> tuple[float, float]:
    """Fit the slope and intercept to the scores of true and false triples.

    Platt's smoothed targets keep a small, separable sample from giving probabilities of 0 and 1.
    """
    from scipy.optimize import minimize  # Slow to import, and inference does not need it.

    scores = np.concatenate([true, false]).astype(np.float64)
    targets = np.repeat([(len(true) + 1) / (len(true) + 2), 1 / (len(false) + 2)], [len(true), len(false)])
    mean, deviation = scores.mean(), scores.std() or 1.0
    inputs = np.stack([(scores - mean) / deviation, np.ones_like(scores)])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = weights @ inputs
        errors = np.exp(-np.logaddexp(0, -logits)) - targets
        return np.mean(np.logaddexp(0, logits) - targets * logits), inputs @ errors / len(scores)

    slope, intercept = minimize(loss, np.zeros(2), jac=True, bounds=[(0, None), (None, None)], tol=1e-12).x
    return float(slope / deviation), float(intercept - slope * mean / deviation)


def calibrate(scorer: Scorer, validation: Validation, seed: int) -> Calibration | None:
    """Fit a calibration on validation triples. Return None unless the model can score true and false ones."""
    true, false = validation.true[:MAX_TRIPLES], validation.false
    if len(false):
        false = false[: math.ceil(len(false) * len(true) / max(1, len(validation.true)))]
    else:
        pool = np.arange(len(validation.graph.entities))
        false = corruptions(
            true, FilterIndex(validation.known_triples), pool, np.random.default_rng([seed, 3])
        )
    scores = np.split(scorer.triples(np.concatenate([true, false])), [len(true)])
    true_scores, false_scores = (group[np.isfinite(group)] for group in scores)
    if not len(true_scores) or not len(false_scores):
        return None
    kind: Literal["given", "random"] = "given" if len(validation.false) else "random"
    return Calibration(*fit_curve(true_scores, false_scores), kind, len(true_scores), len(false_scores))


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected calibration error, over ten bins of equal width."""
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, probabilities - labels)).sum() / len(labels))
