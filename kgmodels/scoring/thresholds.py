"""Decision thresholds for triple classification, fitted on labelled triples."""

import numpy as np

from kgmodels.scoring.metrics import require_numbers

MIN_RELATION_TRIPLES = 10


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the threshold of highest accuracy, midway between two scores. Scores above it mean true."""
    values, indices = np.unique(scores.astype(np.float64), return_inverse=True)
    gains = np.append(0, np.bincount(indices, np.where(labels, -1, 1)).cumsum())
    if len(values) and values[0] == -np.inf:
        gains[0] = -np.inf  # A triple that the model cannot score is always false.
    best = np.flatnonzero(gains == gains.max())
    cut = best[len(best) // 2]
    if cut in (0, len(values)):
        return np.inf if cut else -np.inf
    return float(values[cut - 1 : cut + 1].mean())


def fit_thresholds(scores: np.ndarray, labels: np.ndarray, relations: np.ndarray, count: int) -> np.ndarray:
    """Return each relation's threshold [count], or the overall one where it has too few triples."""
    require_numbers(scores)
    thresholds = np.full(count, best_threshold(scores, labels))
    for relation in np.unique(relations):
        rows = relations == relation
        if rows.sum() >= MIN_RELATION_TRIPLES:
            thresholds[relation] = best_threshold(scores[rows], labels[rows])
    return thresholds
