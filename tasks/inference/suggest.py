"""The likeliest missing facts, as a table for a curator."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from kgmodels.data.graph import TRIPLE
from kgmodels.data.queries import Queries
from kgmodels.errors import BadInput
from kgmodels.inference.explanations import in_words
from kgmodels.inference.suggestions import Search
from tasks.core.progress import console, progress
from tasks.inference.score import graph_columns, state_calibration
from tasks.inference.user_tables import Row, UserTable, read_user_table
from tasks.runs.trained_model import Trained

FACT = dict.fromkeys([*TRIPLE, *(f"{part}_name" for part in TRIPLE)], pa.string())
FACT |= dict.fromkeys(["probability", "score"], pa.float64())
SUGGESTED = FACT | {"reason": pa.string(), "rule": pa.string()}
NOTHING = np.empty((0, 3), dtype=np.int64)

log = logging.getLogger("kgloom")


@dataclass(frozen=True)
class Wanted:
    top: int
    relation: str | None = None
    min_probability: float = 0
    queries: int | None = None


def _search(
    trained: Trained, wanted: Wanted, excluded: np.ndarray
) -> Iterator[tuple[Row, Search, Queries, int]]:
    model, known = trained.predictor.require("link_prediction"), trained.predictor.known
    if not known.is_complete:
        raise BadInput(
            f"{trained.name} lacks the held-out triples, so it could suggest known facts. "
            "Name the model in its run, or a folder written by `kgloom export`."
        )
    if wanted.min_probability and not model.calibration:
        raise BadInput("--min-probability: this model had no validation triples, so it has no probabilities.")
    relation = None if wanted.relation is None else known.relations.find(wanted.relation)
    search = Search(trained.predictor, relation, wanted.queries)
    with progress("searching", len(search.expected), "queries") as advance:
        found = search.best(wanted.top, excluded, advance)
    if len(search.expected) < search.open_queries:
        console.print(
            f"Searched the {len(search.expected):,} of {search.open_queries:,} queries that most likely lack "
            "an answer. --queries sets how many."
        )
    for query, answer, score in found:
        chance = model.calibration.probabilities(np.array([score])).item() if model.calibration else None
        if (chance or 0) >= wanted.min_probability:
            row = known.spell(query.to_triples(np.array([answer]))[0]) | {
                "probability": chance,
                "score": score,
            }
            yield row, search, query, answer


def _excluded(trained: Trained, files: list[Path]) -> np.ndarray:
    triples = [triple for file in files for triple in read_user_table(file, graph_columns(trained))[1]]
    numbers = trained.predictor.known.number(triples)
    is_named = (numbers >= 0).all(axis=1)
    if not is_named.all():
        example = " | ".join(triples[int(is_named.argmin())])
        log.warning("%d rows of --exclude name no triple of this graph: %s.", (~is_named).sum(), example)
    return numbers[is_named]


def _ids(row: Row) -> tuple[str, ...]:
    return tuple(row[part] for part in TRIPLE)


@torch.inference_mode()
def suggest(
    trained: Trained, wanted: Wanted, exclude: list[Path], earlier: Trained | None = None
) -> UserTable:
    """With `earlier`, those that the same request would have got from that model are left out."""
    found = list(_search(trained, wanted, _excluded(trained, exclude)))
    if earlier and (wanted.relation is None or earlier.predictor.known.relations.matches(wanted.relation)):
        old = {_ids(row) for row, *_ in _search(earlier, wanted, NOTHING)}
        new = [one for one in found if _ids(one[0]) not in old]
        console.print(f"Left out {len(found) - len(new):,} that the earlier run suggests too.")
        found = new
    state_calibration(trained.predictor.known.model)
    rows = []
    for row, search, query, answer in found:
        why = search.reasons(query, answer)
        reason = "; ".join(in_words(why, paths=1)) if why else None
        rows.append(
            row | {"reason": reason, "rule": why["paths"][0]["rule"] if why and why["paths"] else None}
        )
    return UserTable(rows, dict(SUGGESTED))
