"""WK graph completion: rank the relation of a held-out triple, given a sentence with both entities."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from kgmodels.base.graph_model import GraphModel
from kgmodels.data.example_specs import Examples, WkGraphs
from kgmodels.data.parquet import flat, indices_in, read_table
from kgmodels.persistence import load_model
from kgmodels.runtime.devices import scoring_device
from kgmodels.scoring.metrics import filtered_ranks
from tasks.core.database import open_database
from tasks.core.step import StepContext
from tasks.evaluate.results import EvaluateSettings, model_scores
from tasks.evaluate.wk_queries import CARRIED, COUNTS, no_queries, summarise, write_queries

RANKING_BATCH_SIZE = 4096


def complete_wk_graphs(
    inductive: bool, settings: EvaluateSettings, request: Examples, seed: int, context: StepContext
) -> None:
    """Rank the relations of held-out triples. `inductive` selects those with an entity unseen in training."""
    with open_database(context) as database:
        folder = write_queries(context, database, settings, request, seed, inductive, "relation")
        queries = read_table(folder, [*CARRIED, "text"])
        if not queries.num_rows:
            context.facts["result"] = no_queries(context, settings.split, inductive)
            return
        relations = database.stream("evaluate/relation_counts").read_all()
        if isinstance(request, WkGraphs):
            scores = model_scores(context, folder)
        else:
            scores = _graph_model_scores(context.inputs["model"].path, queries, relations["id"])
        ranks = _rank_all_methods(queries, scores, relations["count"].to_numpy())
        context.facts["result"] = summarise(
            context, database, settings.split, seed, queries, "relation", ranks
        )


@torch.inference_mode()
def _graph_model_scores(folder: Path, queries: pa.Table, relations: pa.ChunkedArray) -> np.ndarray:
    """Return the scores [Q, relations] of a model that reads no sentence."""
    model = load_model(folder)
    assert isinstance(model, GraphModel)
    model.to_device(scoring_device(model.settings))
    graph = model.full_graph
    heads, tails = (indices_in(queries[end], graph.entities.table["id"]) for end in ("head", "tail"))
    scores = model.scorer(graph).relations(heads, tails, len(graph.relations))
    columns = indices_in(relations, graph.relations.table["id"])
    return np.where(columns >= 0, scores[:, columns], -np.inf)


def _rank_all_methods(queries: pa.Table, scores: np.ndarray, overall: np.ndarray) -> dict[str, np.ndarray]:
    """Return the ranks under the model and under each baseline."""
    ranks = defaultdict(list)
    for first in range(0, len(queries), RANKING_BATCH_SIZE):
        chunk = queries.slice(first, RANKING_BATCH_SIZE)
        is_known = np.zeros((len(chunk), len(overall)), dtype=bool)
        is_known[flat(chunk["known"])] = True
        known = is_known.nonzero()
        # The relations of no training triple have the highest ids. The model has no row for them.
        unknown = len(overall) - scores.shape[1]
        own = np.pad(
            scores[first : first + RANKING_BATCH_SIZE], [(0, 0), (0, unknown)], constant_values=-np.inf
        )
        methods = {"model": own} | _count_scores(chunk, overall)
        for name, values in methods.items():
            ranks[name].append(filtered_ranks(values, chunk["gold"].to_numpy(), known))
    return {name: np.concatenate(values) for name, values in ranks.items()}


def _count_scores(queries: pa.Table, overall: np.ndarray) -> dict[str, np.ndarray]:
    """Return scores [Q, R] from the training relations of the entities and, for `lookup`, of their types."""
    prior = (overall + 1) / (overall + 1).sum()
    head, tail, head_types, tail_types = (_dense(queries[name], len(overall)) for name in COUNTS)
    tail_backoff = (tail_types + prior) / (tail_types + prior).sum(axis=1, keepdims=True)
    return {
        "head_counts": head + prior,
        "tail_counts": tail + prior,
        "both_counts": (head + prior) * (tail + prior) / prior,
        "lookup": (head_types + prior) * (tail + tail_backoff) / prior,
    }


def _dense(column: pa.ChunkedArray, relations: int) -> np.ndarray:
    """Convert lists of (relation, count) to counts [Q, R]."""
    counts = np.zeros((len(column), relations))
    for row, pairs in enumerate(column.to_pylist()):
        for relation, count in pairs or ():
            counts[row, relation] = count
    return counts
