"""The task `fact_extraction`: how many held-out facts are extracted, and how many extracted facts are."""

from typing import Any

import numpy as np

from kgmodels.models.extractor.tables import COVERING_SPLITS
from kgmodels.scoring.metrics import bootstrap_interval
from tasks.core.database import open_database
from tasks.core.step import StepContext
from tasks.evaluate.results import EvaluateSettings, empty_result, result

FIRST = 100


def evaluate_extraction(settings: EvaluateSettings, request: Any, seed: int, context: StepContext) -> None:
    """Compare the facts above the model's threshold with the split's, beside the co-occurrence baseline."""
    confidence, split = context.inputs["extraction"].manifest.facts["confidence"], settings.split
    earlier = list(COVERING_SPLITS[: COVERING_SPLITS.index(split)])
    with open_database(context) as database:
        database.keep("wanted", "evaluate_extraction/wanted", split=split, earlier=earlier)
        counts = database.rows("evaluate_extraction/counts")[0]
        if not (total := counts["facts"]):
            context.facts["result"] = empty_result("f1", ["precision", "recall"], f"no {split} triple")
            return
        ranked = database.stream(
            "evaluate_extraction/ranked", earlier=earlier, factor=confidence["covered_factor"]
        ).read_all()
        database.keep("covered_readings", "extract/covered_readings", splits=list(COVERING_SPLITS))
        database.keep("guesses", "evaluate_extraction/guesses")
        baseline = database.rows("evaluate_extraction/baseline", earlier=earlier)[0]
    is_right = ranked["is_right"].to_numpy()
    listed = is_right[ranked["confidence"].to_numpy() >= confidence["threshold"]]
    right = int(listed.sum())
    # One row for each fact that is listed or wanted: whether it is both, and in how many of the two it is.
    outcomes = np.repeat([[2, 2], [0, 1]], [right, len(listed) + total - 2 * right], axis=0)

    def f1(rows: np.ndarray) -> float:
        return float(rows[:, 0].sum() / rows[:, 1].sum())

    hits = np.cumsum(is_right)
    metrics = {
        "f1": f1(outcomes),
        "precision": right / max(1, len(listed)),
        "recall": right / total,
        "precision_at_100": float(is_right[:FIRST].mean()) if len(is_right) else 0.0,
        "average_precision": float((is_right * hits / np.arange(1, len(hits) + 1)).sum() / total),
        "mentioned_recall": counts["mentioned"] / total,
        "extracted": len(listed),
        "threshold": confidence["threshold"],
        "queries": total,
    }
    interval = bootstrap_interval(lambda sample: f1(outcomes[sample]), len(outcomes), seed)
    baselines = {"co_occurrence": 2 * baseline["hits"] / (baseline["listed"] + total)}
    context.facts["result"] = result(
        "f1", metrics | ({"in_sample": 1} if split == "valid" else {}), interval, baselines
    )
