"""Entity prediction in WK graph completion: rank the tail of a held-out triple, hidden in its sentence."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from kgmodels.base.graph_model import GraphModel
from kgmodels.data.example_specs import Examples
from kgmodels.data.parquet import indices_in, read_table
from kgmodels.data.queries import Queries
from kgmodels.data.sorted_index import SortedIndex
from kgmodels.models.colake import Colake
from kgmodels.persistence import load_model
from kgmodels.runtime.devices import scoring_device
from kgmodels.scoring.metrics import filtered_ranks
from kgmodels.scoring.ranking import query_blocks
from tasks.core.database import open_database
from tasks.core.progress import progress
from tasks.core.step import StepContext
from tasks.evaluate.results import EvaluateSettings
from tasks.evaluate.wk_queries import no_queries, summarise, write_queries
from tasks.examples.triples import VISIBLE_SPLITS


@torch.inference_mode()
def predict_entities(settings: EvaluateSettings, request: Examples, seed: int, context: StepContext) -> None:
    """Rank every entity that the training documents or their neighbours hold, as each query's tail."""
    with open_database(context) as database:
        folder = write_queries(context, database, settings, request, seed, False, "tail")
        queries = read_table(folder)
        if not queries.num_rows:
            context.facts["result"] = no_queries(context, settings.split, False)
            return
        candidates = database.stream("evaluate/wk_candidates").read_all()["id"]
        splits = list(VISIBLE_SPLITS[settings.split])
        facts = database.stream("evaluate/wk_tails", splits=splits).read_all()

        head, relation, tail = (
            facts[name].to_numpy().astype(np.int64) for name in ("head", "relation", "tail")
        )
        is_training = facts["is_training"].to_numpy()
        known = SortedIndex(relation << 32 | head, tail)
        heads, gold = (indices_in(queries[name], candidates) for name in ("head", "tail"))
        relations = queries["gold"].to_numpy().astype(np.int64)

        def frequency(rows: np.ndarray) -> np.ndarray:
            distinct, order = np.unique(relations[rows], return_inverse=True)
            counts = [
                np.bincount(tail[is_training & (relation == one)], None, len(candidates)) for one in distinct
            ]
            return np.stack(counts)[order]

        methods = {
            "model": _scorer(context.inputs["model"].path, queries, candidates),
            "frequency": frequency,
        }
        ranks = {name: np.empty(len(gold)) for name in methods}
        with progress("ranking", len(gold), "queries") as advance:
            for rows in query_blocks(np.argsort(relations, kind="stable"), len(candidates), advance):
                others = known.values(relations[rows] << 32 | heads[rows])
                for name, score in methods.items():
                    ranks[name][rows] = filtered_ranks(score(rows), gold[rows], others)
        found = summarise(context, database, settings.split, seed, queries, "tail", ranks)
    found["metrics"]["candidates"] = len(candidates)
    context.facts["result"] = found


def _scorer(
    folder: Path, queries: pa.Table, candidates: pa.ChunkedArray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from query indices [Q] to the model's scores [Q, candidates]."""
    model = load_model(folder)
    model.to_device(scoring_device(model.settings))
    if isinstance(model, Colake):
        return lambda rows: model.score_tails(queries.take(rows)).cpu().numpy()
    assert isinstance(model, GraphModel)
    graph = model.full_graph
    numbers = indices_in(candidates, graph.entities.table["id"])
    columns = np.flatnonzero(numbers >= 0)
    rank = model.scorer(graph).for_candidates(numbers[columns])
    heads = indices_in(queries["head"], graph.entities.table["id"])
    relations = indices_in(queries["relation"], graph.relations.table["id"])

    def score(rows: np.ndarray) -> np.ndarray:
        scores = np.full((len(rows), len(candidates)), -np.inf, dtype=np.float32)
        scores[:, columns] = rank(Queries(heads[rows], relations[rows], np.zeros(len(rows), dtype=bool)))
        return scores

    return score
