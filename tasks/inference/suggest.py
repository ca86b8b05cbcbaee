"""Lists a graph's likeliest missing facts, as a table for a curator."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from kgmodels.data.graph import TRIPLE
from kgmodels.errors import BadInput
from kgmodels.inference.explanations import explanation_lines
from kgmodels.inference.suggestions import Suggestion, SuggestionSearch
from tasks.core.progress import console, progress
from tasks.inference.score import graph_columns, report_calibration
from tasks.inference.user_tables import Row, UserTable, read_user_table
from tasks.runs.trained_model import TrainedModel

FACT_COLUMNS = dict.fromkeys([*TRIPLE, *(f"{column}_name" for column in TRIPLE)], pa.string())
FACT_COLUMNS |= dict.fromkeys(["probability", "score"], pa.float64())
SUGGESTION_COLUMNS = FACT_COLUMNS | {"reason": pa.string(), "rule": pa.string()}
NO_TRIPLES = np.empty((0, 3), dtype=np.int64)

log = logging.getLogger("kgloom")


@dataclass(frozen=True)
class SuggestOptions:
    """The flags of `kgloom suggest` that shape the search."""

    top: int
    relation: str | None = None
    min_probability: float = 0
    queries: int | None = None


def _search(
    trained: TrainedModel, options: SuggestOptions, excluded: np.ndarray
) -> tuple[SuggestionSearch, list[tuple[Row, Suggestion]]]:
    predictor = trained.predictor
    model, known = predictor.require("link_prediction"), predictor.known
    if not known.is_complete:
        raise BadInput(
            f"{trained.name} lacks the held-out triples, so it could suggest known facts. "
            "Name the model in its run, or a folder written by `kgloom export`."
        )
    if options.min_probability and not model.calibration:
        raise BadInput("--min-probability: this model had no validation triples, so it has no probabilities.")
    relation = None if options.relation is None else known.relations.find(options.relation)
    search = SuggestionSearch(predictor, relation, options.queries)
    with progress("searching", len(search.expected), "queries") as advance:
        found = search.best(options.top, excluded, advance)
    if len(search.expected) < search.open_queries:
        console.print(
            f"Searched the {len(search.expected):,} of {search.open_queries:,} queries that most likely lack "
            "an answer. --queries sets how many."
        )
    probabilities = predictor.probabilities(np.array([suggestion.score for suggestion in found]))
    return search, [
        (
            {**known.decode(suggestion.triple), "probability": probability, "score": suggestion.score},
            suggestion,
        )
        for suggestion, probability in zip(found, probabilities, strict=True)
        if (probability or 0) >= options.min_probability
    ]


def _excluded(trained: TrainedModel, files: list[Path]) -> np.ndarray:
    triples = [triple for file in files for triple in read_user_table(file, graph_columns(trained))[1]]
    encoded = trained.predictor.known.encode(triples)
    is_named = (encoded >= 0).all(axis=1)
    if not is_named.all():
        example = " | ".join(triples[int(is_named.argmin())])
        log.warning("%d rows of --exclude name no triple of this graph: %s.", (~is_named).sum(), example)
    return encoded[is_named]


def _ids(row: Row) -> tuple[str, ...]:
    return tuple(row[column] for column in TRIPLE)


@torch.inference_mode()
def suggest(
    trained: TrainedModel, options: SuggestOptions, exclude: list[Path], earlier: TrainedModel | None = None
) -> UserTable:
    """List the likeliest missing facts, best first.

    Args:
        trained: The model to ask.
        options: What to search for.
        exclude: Files of triples never to suggest.
        earlier: A model whose suggestions for the same options are left out.
    """
    search, found = _search(trained, options, _excluded(trained, exclude))
    if earlier and (options.relation is None or earlier.predictor.known.relations.matches(options.relation)):
        old = {_ids(row) for row, _ in _search(earlier, options, NO_TRIPLES)[1]}
        new = [(row, suggestion) for row, suggestion in found if _ids(row) not in old]
        console.print(f"Left out {len(found) - len(new):,} that the earlier run suggests too.")
        found = new
    report_calibration(trained.predictor.known.model)
    rows = []
    for row, suggestion in found:
        reasons = search.reasons(suggestion)
        reason = "; ".join(explanation_lines(reasons, max_paths=1)) if reasons else None
        rule = reasons["paths"][0]["rule"] if reasons and reasons["paths"] else None
        rows.append(row | {"reason": reason, "rule": rule})
    return UserTable(rows, dict(SUGGESTION_COLUMNS))
