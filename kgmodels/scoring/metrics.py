"""Ranks, AUC and bootstrap intervals. Ties always take their mean, so a constant scorer is at chance."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000
NO_CELLS = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)


def require_numbers(*scores: np.ndarray) -> None:
    if any(np.isnan(part).any() for part in scores):
        raise ValueError("A score is NaN, so the model cannot be ranked.")


def filtered_ranks(scores: np.ndarray, gold: np.ndarray, known: tuple[np.ndarray, ...]) -> np.ndarray:
    """The rank [Q] of each gold candidate, from scores [Q, C].

    The `known` cells, distinct and given as (rows, columns), are true answers and so no rivals.
    """
    return 1 + competitors_ahead(scores, scores[np.arange(len(gold)), gold], gold, known)


def competitors_ahead(
    scores: np.ndarray, own: np.ndarray, gold: np.ndarray, known: tuple[np.ndarray, ...]
) -> np.ndarray:
    """How many candidates beat the gold ones' `own` scores, a tie as a half. `gold` may lie outside."""
    ahead, highest = np.empty(len(gold)), np.empty(len(gold))
    # Row by row, all three passes run in the processor's cache.
    for number, (row, score) in enumerate(zip(scores, own, strict=True)):
        ahead[number] = (np.count_nonzero(row > score) + np.count_nonzero(row >= score)) / 2
        highest[number] = row.max()
    require_numbers(highest, own)
    is_other, inside = known[1] != gold[known[0]], np.flatnonzero((gold >= 0) & (gold < scores.shape[1]))
    rows, columns = np.append(known[0][is_other], inside), np.append(known[1][is_other], gold[inside])
    excused, level = scores[rows, columns], own[rows]
    return ahead - np.bincount(rows, (excused > level) + (excused == level) / 2, len(gold))


def rank_metrics(ranks: np.ndarray) -> dict[str, float]:
    hits = {f"hits_at_{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), "mr": float(np.mean(ranks))} | hits


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a random positive outscores a random negative."""
    require_numbers(positives, negatives)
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
