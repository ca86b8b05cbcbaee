"""Ranks, AUC and bootstrap intervals. Ties always take their mean rank, so a constant scorer is at chance."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000
NO_CELLS = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)


def require_numbers(*scores: np.ndarray) -> None:
    """Raise ValueError if any score is NaN."""
    if any(np.isnan(array).any() for array in scores):
        raise ValueError("A score is NaN, so the model cannot be ranked.")


def filtered_ranks(scores: np.ndarray, gold: np.ndarray, known: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return the filtered rank [Q] of each gold column, from scores [Q, C].

    The `known` cells, distinct and given as (rows, columns), are other true answers, which do not compete.
    """
    return 1 + competitors_ahead(scores, scores[np.arange(len(gold)), gold], gold, known)


def competitors_ahead(
    scores: np.ndarray, gold_scores: np.ndarray, gold: np.ndarray, known: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Count the candidates [Q] that outscore `gold_scores`, ties as halves. `gold` may be out of range."""
    ahead, highest = np.empty(len(gold)), np.empty(len(gold))
    # Row by row, all three passes run in the CPU's cache.
    for index, (row, score) in enumerate(zip(scores, gold_scores, strict=True)):
        ahead[index] = (np.count_nonzero(row > score) + np.count_nonzero(row >= score)) / 2
        highest[index] = row.max()
    require_numbers(highest, gold_scores)
    is_other, inside = known[1] != gold[known[0]], np.flatnonzero((gold >= 0) & (gold < scores.shape[1]))
    rows, columns = np.append(known[0][is_other], inside), np.append(known[1][is_other], gold[inside])
    filtered, row_gold_scores = scores[rows, columns], gold_scores[rows]
    return ahead - np.bincount(
        rows, (filtered > row_gold_scores) + (filtered == row_gold_scores) / 2, len(gold)
    )


def rank_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Return the mean reciprocal rank, the mean rank, and hits at 1, 3 and 10."""
    hits = {f"hits_at_{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), "mr": float(np.mean(ranks))} | hits


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the area under the ROC curve: the probability that a positive outscores a negative."""
    require_numbers(positives, negatives)
    positives, negatives = np.sort(positives), np.sort(negatives)
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def bootstrap(statistic: Callable[[np.ndarray], float], queries: int, seed: int) -> list[float]:
    """Return a statistic of resampled query indices. A seed gives the same samples, so models pair up."""
    rng = np.random.default_rng(seed)
    return [statistic(rng.integers(queries, size=queries)) for _ in range(RESAMPLES)]


def bootstrap_interval(
    statistic: Callable[[np.ndarray], float], queries: int, seed: int
) -> tuple[float, float]:
    """Return the 95% percentile interval of a statistic, which takes the indices of resampled queries."""
    low, high = np.percentile(bootstrap(statistic, queries, seed), [2.5, 97.5])
    return float(low), float(high)
