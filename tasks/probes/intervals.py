"""95% intervals that cover both the choice of queries and the seeds of fine-tuning."""

from collections.abc import Sequence

import numpy as np


def interval(repeats: Sequence[float], draws: Sequence[float]) -> tuple[float, float]:
    """From each repeat's figure, and their mean's on resampled queries.

    Three seeds are too few to resample, so their part is Student's, and the two add as variances do.
    """
    from scipy.stats import t  # Slow to import, and planning a run does not need it.

    value, count = float(np.mean(repeats)), len(repeats)
    seeds = t.ppf(0.975, count - 1) * np.std(repeats, ddof=1) / count**0.5 if count > 1 else 0.0
    low, high = np.percentile(draws, [2.5, 97.5])
    return value - float(np.hypot(max(0, value - low), seeds)), value + float(
        np.hypot(max(0, high - value), seeds)
    )
