"""Shortlists that two models have scored, and the weight with which their scores are joined."""

from dataclasses import dataclass

import numpy as np

from kgmodels.scoring.metrics import filtered_ranks

WEIGHTS = (0.0, *2.0 ** np.arange(-4, 5), np.inf)
"""The second model's weights that are tried, in units of the two models' standard deviations."""


@dataclass(frozen=True)
class Shortlists:
    """Each query's L best candidates under a first model, with a second model's scores too."""

    first: np.ndarray  # [Q, L]
    second: np.ndarray  # [Q, L]
    is_gold: np.ndarray  # [Q, L]
    is_filler: np.ndarray  # [Q, L]: another true answer, listed only for want of candidates
    before: np.ndarray  # [Q]: the gold answer's rank under the first model
    below: np.ndarray  # [Q]: its rank after the list, if it is not on it

    @property
    def listed(self) -> np.ndarray:
        """Whether each gold answer is on its list."""
        return self.is_gold.sum(axis=1) > 0

    def ranks(self, weight: float = np.inf) -> np.ndarray:
        """Return the gold answers' ranks [Q] under `first + weight * second`, by default `second` alone."""
        scores = self.second if weight == np.inf else _finite(self.first) + weight * _finite(self.second)
        within = filtered_ranks(scores, self.is_gold.argmax(axis=1), self.is_filler.nonzero())
        return np.where(self.listed, within, self.below)

    def best_weight(self) -> float:
        """Return the weight with the best MRR on these lists, and of equals the lowest."""
        first, second = (
            float(_finite(scores).std(axis=1).mean()) or 1.0 for scores in (self.first, self.second)
        )
        weights = (float(weight * first / second) for weight in WEIGHTS)
        return max(weights, key=lambda weight: float(np.mean(1 / self.ranks(weight))))


def _finite(scores: np.ndarray) -> np.ndarray:
    """Put each row's -inf just below its lowest score, so that the other model can still lift it."""
    is_missing = np.isneginf(scores)
    lowest = np.where(is_missing, np.inf, scores).min(axis=1, keepdims=True).astype(np.float64)
    return np.where(is_missing, np.where(np.isfinite(lowest), lowest, 0) - 1e-3, scores)
