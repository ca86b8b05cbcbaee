"""One result from the trainings of several seeds."""

import statistics
from collections.abc import Mapping
from typing import Any

SPREAD_OF = ("mrr", "mr", "hits_at_1", "hits_at_3", "hits_at_10", "accuracy", "auc")


def over_seeds(results: Mapping[int, dict[str, Any]]) -> dict[str, Any]:
    """Each metric's mean; the sample standard deviations of the chief ones; and each seed's main metric."""
    first = next(iter(results.values()))
    metrics: dict[str, float | None] = {"seeds": len(results)}
    for name in first["metrics"]:
        values = [result["metrics"].get(name) for result in results.values()]
        metrics[name] = None if None in values else statistics.mean(values)
        if name in SPREAD_OF:
            metrics[f"{name}_std"] = None if None in values or len(values) < 2 else statistics.stdev(values)
    main = first["main"]
    metrics |= {f"seed_{seed}_{main}": result["metrics"][main] for seed, result in results.items()}
    return first | {"metrics": metrics}
