"""Turns the ranker's scores into the probability that a candidate is a true fact that the graph lacks.

Only some of those facts are validation facts, and the rest are unlabelled. As in Elkan and Noto (2008), that
share is taken to be the same at every score, and so shows where the rate of validation facts levels off.
"""

from dataclasses import astuple, dataclass

import numpy as np

MIN_VALIDATION_FACTS = 10
SIGNIFICANT_LOG_LIKELIHOOD, DECISIVE_LOG_LIKELIHOOD = 2, 10
MAX_CONFIDENCE = 0.99


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30)))


def _log_likelihood(rates: np.ndarray, is_valid: np.ndarray) -> float:
    return float(np.log(np.where(is_valid, rates, 1 - rates) + 1e-12).sum())


@dataclass(frozen=True)
class Confidence:
    """A logistic curve over the score, and the confidence from which facts are listed."""

    slope: float = 1.0
    bias: float = 0.0
    covered_factor: float = 1.0
    """It applies where a document also states a known fact. It is near 0 if whoever made the graph took
    every fact of the documents that they read."""
    threshold: float = 0.3
    validation_share: float = 0.0
    """The estimated share of the missing facts that are validation facts; 0 if they were too few to tell."""
    graph_weight: float = 0.0
    graph_mean: float = 0.0
    """With a graph model, the score gains `graph_weight` times how far that model's is above this."""

    def of(self, scores: np.ndarray) -> np.ndarray:
        """Return the confidences, before `covered_factor`."""
        return MAX_CONFIDENCE * _sigmoid(self.slope * scores + self.bias)

    def as_array(self) -> np.ndarray:
        return np.array(astuple(self))


def fit_confidence(
    scores: np.ndarray, is_valid: np.ndarray, is_covered: np.ndarray, valid: int
) -> Confidence:
    """Fit the curve by maximum likelihood, and choose the threshold with the best estimated F1.

    Args:
        scores: The ranker's logits of the candidates that are no training facts.
        is_valid: Which of them are validation facts.
        is_covered: Which come from a document that states a training fact.
        valid: The number of validation facts, with those that are no candidates.
    """
    from scipy.optimize import minimize

    if is_valid.sum() < MIN_VALIDATION_FACTS:
        return Confidence()

    def loss(values: np.ndarray) -> float:
        share, factor = _sigmoid(values[2]), _sigmoid(values[3]) if len(values) > 3 else 1
        rates = share * _sigmoid(np.exp(values[0]) * scores + values[1]) * np.where(is_covered, factor, 1)
        likelihood = _log_likelihood(rates, is_valid)
        # Weak priors: the slope is near 1, and the share is neither 0 nor 1.
        return -likelihood + 2 * values[0] ** 2 + values[1] ** 2 / 50 - np.log(share * (1 - share) + 1e-12)

    plain, factored = (minimize(loss, start, method="L-BFGS-B") for start in ([0, 0, 0], [0, 0, 0, -1]))
    # The factor can only lower a confidence, so that documents which the graph ignores are never held back.
    is_factored = plain.fun - factored.fun > DECISIVE_LOG_LIKELIHOOD
    values = factored.x if is_factored else plain.x
    share, factor = float(_sigmoid(values[2])), float(_sigmoid(values[3])) if is_factored else 1.0
    curve = Confidence(float(np.exp(values[0])), float(values[1]))
    confidences = np.sort(curve.of(scores) * np.where(is_covered, factor, 1))[::-1]
    f1 = np.cumsum(confidences) / (np.arange(1, len(scores) + 1) + valid / share)
    return Confidence(curve.slope, curve.bias, factor, round(float(confidences[f1.argmax()]), 3), share)


def fit_graph_weight(
    fitted: Confidence,
    scores: np.ndarray,
    graph_scores: np.ndarray,
    is_valid: np.ndarray,
    is_covered: np.ndarray,
) -> float:
    """Return the likeliest weight of a graph model's scores, or 0 unless it is significantly above that."""
    from scipy.optimize import minimize_scalar

    ceiling = fitted.validation_share * np.where(is_covered, fitted.covered_factor, 1)
    centred = graph_scores - graph_scores.mean()

    def loss(weight: float) -> float:
        return -_log_likelihood(ceiling * fitted.of(scores + weight * centred), is_valid)

    best = minimize_scalar(loss, bounds=(0, 5 / (centred.std() + 1e-9)), method="bounded")
    return float(best.x) if loss(0) - best.fun > SIGNIFICANT_LOG_LIKELIHOOD else 0.0
