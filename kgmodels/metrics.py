"""Ranks, AUC and bootstrap intervals. Ties always take their mean, so a constant scorer is at chance."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000


def _require_numbers(*scores: np.ndarray) -> None:
    if any(np.isnan(part).any() for part in scores):
        raise ValueError("A score is NaN, so the model cannot be ranked.")


def filtered_ranks(scores: np.ndarray, gold: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The rank [Q] of each gold candidate, from scores [Q, C]. The `known` [Q, C] answers are no rivals."""
    _require_numbers(scores)
    rows = np.arange(len(gold))
    rivals = ~known
    rivals[rows, gold] = False
    own = scores[rows, gold, None]
    return 1 + (rivals & (scores > own)).sum(axis=1) + (rivals & (scores == own)).sum(axis=1) / 2


def rank_metrics(ranks: np.ndarray) -> dict[str, float]:
    hits = {f"hits_at_{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), "mr": float(np.mean(ranks))} | hits


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a random positive outscores a random negative."""
    _require_numbers(positives, negatives)
    positives, negatives = np.sort(positives), np.sort(negatives)
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def bootstrap_interval(
    statistic: Callable[[np.ndarray], float], queries: int, seed: int
) -> tuple[float, float]:
    """The central 95% of a statistic, which is given the numbers of the resampled queries."""
    rng = np.random.default_rng(seed)
    values = [statistic(rng.integers(queries, size=queries)) for _ in range(RESAMPLES)]
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
