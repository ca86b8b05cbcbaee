"""From scores to true or false, by thresholds fitted on labelled triples."""

import numpy as np

from kgmodels.scoring.metrics import require_numbers

MIN_RELATION_TRIPLES = 10


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """Calling the scores above it true gives the highest accuracy. It lies midway between two scores."""
    values, places = np.unique(scores.astype(np.float64), return_inverse=True)
    gains = np.append(0, np.bincount(places, np.where(labels, -1, 1)).cumsum())
    if len(values) and values[0] == -np.inf:
        gains[0] = -np.inf  # No threshold calls "cannot tell" true.
    best = np.flatnonzero(gains == gains.max())
    cut = best[len(best) // 2]
    if cut in (0, len(values)):
        return np.inf if cut else -np.inf
    return float(values[cut - 1 : cut + 1].mean())


def fit_thresholds(scores: np.ndarray, labels: np.ndarray, relations: np.ndarray, count: int) -> np.ndarray:
    """[count]: each relation's own threshold, or the overall one where it has too few triples for that."""
    require_numbers(scores)
    thresholds = np.full(count, best_threshold(scores, labels))
    for relation in np.unique(relations):
        own = relations == relation
        if own.sum() >= MIN_RELATION_TRIPLES:
            thresholds[relation] = best_threshold(scores[own], labels[own])
    return thresholds
