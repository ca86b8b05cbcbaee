"""Turns one outcome for each query into a graph task's metrics, slices and tables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kgmodels.scoring.metrics import rank_metrics
from tasks.core.tables import write_table
from tasks.evaluate.context import EvaluationContext
from tasks.evaluate.results import RANK_METRICS, RANKS, empty_result, resampled_interval, result
from tasks.runs.results import ENOUGH_QUERIES

SLICES = pa.schema(
    {"kind": pa.string(), "slice": pa.string(), "queries": pa.int64()}
    | dict.fromkeys(["mrr", *RANK_METRICS, "accuracy", "baseline"], pa.float64())
)
Slices = Mapping[str, Mapping[str, np.ndarray]]
"""A mask over the queries for each slice, by kind and name."""


def summarise(
    evaluation: EvaluationContext,
    main: str,
    query_scores: np.ndarray,
    baselines: Mapping[str, np.ndarray],
    measure: Callable[[np.ndarray], dict[str, Any]],
    triples: np.ndarray,
    slices: Slices,
) -> dict[str, Any]:
    """Write the table `slices`, and return the task's result.

    The main metric is the mean of `query_scores` [Q]. `measure` returns all metrics of the queries that a
    mask selects.
    """
    scores = {name: float(values.mean()) for name, values in baselines.items()}
    strongest = baselines[max(scores, key=lambda name: scores[name])]
    relations = evaluation.graph.relations.table["id"]
    by_relation = {relations[number].as_py(): triples[:, 1] == number for number in np.unique(triples[:, 1])}

    metrics = measure(np.ones(len(query_scores), dtype=bool)) | {"queries": len(query_scores)}
    rows = []
    for kind, named in {**slices, "reverse": evaluation.by_reverse(triples), "relation": by_relation}.items():
        for name, chosen in named.items():
            row: dict[str, Any] = {"queries": int(chosen.sum())}
            if chosen.any():
                row |= measure(chosen) | {"baseline": float(strongest[chosen].mean())}
                rows.append({"kind": kind, "slice": name} | row)
            if kind != "relation":
                names = {"queries": "queries", main: main, "baseline": f"baseline_{main}"}
                metrics |= {f"{name}_{names[key]}": value for key, value in row.items() if key in names}
    write_table(evaluation.step.out / "slices", pa.Table.from_pylist(rows, SLICES))
    open_world = slices.get("entities", {}).get("open_world")
    paired = (
        {"open_world": open_world} if open_world is not None and open_world.sum() >= ENOUGH_QUERIES else {}
    )
    interval = resampled_interval(evaluation.step, query_scores, evaluation.seed, paired)
    return result(main, metrics, interval, scores)


def summarise_ranks(
    evaluation: EvaluationContext,
    triples: np.ndarray,
    sides: np.ndarray,
    ranks: np.ndarray,
    baselines: Mapping[str, np.ndarray],
    slices: Slices,
) -> dict[str, Any]:
    """Write the table `ranks`, and summarise it.

    `baselines` holds reciprocal ranks. An infinite rank is a miss, which only `mr` leaves out.
    """
    is_found = np.isfinite(ranks)
    columns = evaluation.decode(triples) | {"side": sides, "rank": pa.array(ranks, mask=~is_found)}
    columns |= dict.fromkeys(["document", "text"], pa.nulls(len(ranks), pa.string()))
    write_table(evaluation.step.out / "ranks", pa.table(columns, RANKS))

    def measure(chosen: np.ndarray) -> dict[str, Any]:
        found = ranks[chosen & is_found]
        return rank_metrics(ranks[chosen]) | {"mr": float(found.mean()) if len(found) else None}

    return summarise(evaluation, "mrr", 1 / ranks, baselines, measure, triples, slices)


def no_ranks(evaluation: EvaluationContext, reason: str | None = None) -> dict[str, Any]:
    """Write an empty table `ranks`, and return the result of a ranking task with no query."""
    write_table(evaluation.step.out / "ranks", RANKS.empty_table())
    return empty_result("mrr", RANK_METRICS, reason or f"there is no {evaluation.splits.split} triple")
