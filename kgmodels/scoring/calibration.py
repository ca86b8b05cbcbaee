"""From a model's scores to probabilities: a logistic curve, fitted on validation triples (Platt, 1999)."""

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
    slope: float
    intercept: float
    negatives: Literal["given", "random"]
    true: int
    false: int

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """NaN where the model cannot tell."""
        logits = self.slope * np.where(np.isfinite(scores), scores.astype(np.float64), 0) + self.intercept
        return np.where(np.isfinite(scores), np.exp(-np.logaddexp(0, -logits)), np.nan)

    def __str__(self) -> str:
        return (
            f"Probabilities are calibrated on {self.true:,} true validation triples against {self.false:,} "
            f"{NEGATIVES[self.negatives]}. They hold for a similar mix of true and false."
        )


def fit_curve(true: np.ndarray, false: np.ndarray) -> tuple[float, float]:
    """Slope and intercept. The targets stop short of 0 and 1, so a few parted scores give no certainty."""
    from scipy.optimize import minimize  # Slow to import, and answering does not need it.

    scores = np.concatenate([true, false]).astype(np.float64)
    targets = np.repeat([(len(true) + 1) / (len(true) + 2), 1 / (len(false) + 2)], [len(true), len(false)])
    centre, spread = scores.mean(), scores.std() or 1.0
    inputs = np.stack([(scores - centre) / spread, np.ones_like(scores)])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = weights @ inputs
        errors = np.exp(-np.logaddexp(0, -logits)) - targets
        return np.mean(np.logaddexp(0, logits) - targets * logits), inputs @ errors / len(scores)

    slope, intercept = minimize(loss, np.zeros(2), jac=True, bounds=[(0, None), (None, None)], tol=1e-12).x
    return float(slope / spread), float(intercept - slope * centre / spread)


def calibrate(scorer: Scorer, validation: Validation, seed: int) -> Calibration | None:
    """None without true and false triples that the model can score."""
    true, false = validation.true[:MAX_TRIPLES], validation.false
    if len(false):
        false = false[: math.ceil(len(false) * len(true) / max(1, len(validation.true)))]
    else:
        pool = np.arange(len(validation.graph.entities))
        false = corruptions(true, FilterIndex(validation.facts), pool, np.random.default_rng([seed, 3]))
    scores = np.split(scorer.triples(np.concatenate([true, false])), [len(true)])
    above, below = (part[np.isfinite(part)] for part in scores)
    if not len(above) or not len(below):
        return None
    kind: Literal["given", "random"] = "given" if len(validation.false) else "random"
    return Calibration(*fit_curve(above, below), kind, len(above), len(below))


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean gap between probability and truth, over ten bins of equal width, weighted by their sizes."""
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, probabilities - labels)).sum() / len(labels))
