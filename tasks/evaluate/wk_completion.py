"""WK graph completion: rank the relation of a held-out triple, given a sentence with both entities."""

import random
from collections import defaultdict
from functools import partial
from operator import itemgetter

import numpy as np
import pyarrow as pa

from kgmodels.data.example_specs import MASKED, WkGraphs
from kgmodels.data.graph import TRIPLE
from kgmodels.data.parquet import flat, read_table
from kgmodels.scoring.metrics import bootstrap_interval, filtered_ranks, rank_metrics
from tasks.core.database import count_drops, open_database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, run_shards, text_shards
from tasks.core.step import StepContext
from tasks.core.tables import write_table
from tasks.evaluate.results import (
    RANK_METRICS,
    RANKS,
    EvaluateSettings,
    empty_result,
    model_scores,
    result,
    reverse_slices,
    slice_metrics,
)
from tasks.examples.chunking import SHARD_CHARACTERS, shard_result
from tasks.examples.tokenization import EncoderTokenizer
from tasks.examples.triples import VISIBLE_SPLITS
from tasks.examples.wk_graph import COLUMNS, Edge, WkGraph
from tasks.examples.wk_graph_examples import Neighbours, open_neighbours
from tasks.split.reverses import find_reverse_leaks

COUNTS = ("head_counts", "tail_counts", "head_type_counts", "tail_type_counts")
CARRIED = [*TRIPLE, "document", "trained_on", "gold", "known", *COUNTS]
RANKING_BATCH_SIZE = 4096


def complete_wk_graphs(
    inductive: bool, settings: EvaluateSettings, request: WkGraphs, seed: int, context: StepContext
) -> None:
    """Rank the relations of held-out triples. `inductive` selects those with an entity unseen in training."""
    with open_database(context) as database:
        neighbours = open_neighbours(context, database, request)
        database.keep(
            "wk_sentences", "evaluate/wk_sentences", split=settings.split, inductive=inductive, seed=seed
        )
        count_drops(context, database, "evaluate/wk_drops")
        find_reverse_leaks(database, VISIBLE_SPLITS[settings.split])
        leaks = database.rows("evaluate/wk_reverse_leaks", split=settings.split)
        overall = np.array([row["count"] for row in database.rows("evaluate/relation_counts")])
        work = partial(_query_graphs, EncoderTokenizer.of(context.inputs["encoder"]), neighbours, seed)
        shards = text_shards(database.stream("evaluate/wk_queries"), SHARD_CHARACTERS)
        folder = run_shards(context, "queries", work, shards, None, "queries") / "rows"

    queries = read_table(folder, [*CARRIED, "text"])
    if not queries.num_rows:
        which = "an entity unseen in training" if inductive else "both entities seen in training"
        reason = f"no {settings.split} triple has {which} and a sentence that mentions both"
        context.facts["result"] = empty_result("mrr", RANK_METRICS, reason)
        write_table(context.out / "ranks", RANKS.empty_table())
        return

    ranks = _rank_all_methods(queries, model_scores(context, folder), overall)
    own, lookup = ranks.pop("model"), ranks.pop("lookup")
    table = queries.append_column("side", pa.repeat("relation", len(own)))
    write_table(context.out / "ranks", table.append_column("rank", pa.array(own)).select(RANKS.names))

    metrics = rank_metrics(own) | {"queries": len(own), "lookup_mrr": rank_metrics(lookup)["mrr"]}
    in_graph = queries["head_counts"].is_valid().to_numpy() & queries["tail_counts"].is_valid().to_numpy()
    slices = {"new_sentence": ~queries["trained_on"].to_numpy(), "in_graph": in_graph}
    slices |= reverse_slices(
        map(itemgetter(*TRIPLE), queries.select(list(TRIPLE)).to_pylist()), map(itemgetter(*TRIPLE), leaks)
    )
    metrics |= slice_metrics("mrr", lambda chosen: rank_metrics(own[chosen])["mrr"], slices)
    interval = bootstrap_interval(lambda sample: float(np.mean(1 / own[sample])), len(own), seed)
    baselines = {name: rank_metrics(values)["mrr"] for name, values in ranks.items()}
    context.facts["result"] = result("mrr", metrics, interval, baselines)


def _query_graphs(
    tokens: EncoderTokenizer, neighbours: Neighbours, seed: int, shard: pa.Table
) -> ShardResult:
    drops = Drops()
    rows = []
    for query in shard.to_pylist():
        triple = " | ".join(query[column] for column in TRIPLE)
        # The whole sentence is read even past max_length, so that no query is lost to a training setting.
        text = query["text"]
        graph = WkGraph(text, tokens.encode(text), query["mentions"], tokens, tokens.positions - 3, Drops())
        if not {query["head"], query["tail"]} <= graph.entities.keys():
            drops.add("held-out triple whose mentions the encoder cannot reach", triple)
            continue
        graph.attach(query["head"], Edge("?", "?", MASKED, query["tail"], "", MASKED))
        # A given split may list the asked triple under training too.
        asked = query["head"], query["relation"], query["tail"]
        neighbours.attach(graph, query["mentions"], 1.0, random.Random(f"{seed} {triple}"), Drops(), asked)
        rows.append(query | graph.row())
    schema = pa.schema([*map(shard.schema.field, CARRIED), *COLUMNS.items()])
    return shard_result(pa.Table.from_pylist(rows, schema), drops)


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
