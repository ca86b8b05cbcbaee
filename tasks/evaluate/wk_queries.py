"""The queries of WK graph completion: held-out triples, each with a sentence that mentions both entities."""

import random
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgmodels.data.example_specs import MASKED, Examples, WkGraphs
from kgmodels.data.graph import TRIPLE
from kgmodels.scoring.metrics import rank_metrics
from tasks.core.database import Database, count_drops
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, run_shards, text_shards
from tasks.core.step import StepContext
from tasks.core.tables import write_table
from tasks.evaluate.results import (
    RANK_METRICS,
    RANKS,
    EvaluateSettings,
    empty_result,
    resampled_interval,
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
HIDDEN = "\x00"
"""Starts the id of a hidden mention. No entity's id does."""


def write_queries(
    context: StepContext,
    database: Database,
    settings: EvaluateSettings,
    request: Examples,
    seed: int,
    inductive: bool,
    asked: str,
) -> Path:
    """Write the queries, and return their folder. For CoLAKE, each has a WK graph.

    `asked` is `relation` or `tail`, the node that is hidden.
    """
    if isinstance(request, WkGraphs):
        neighbours = open_neighbours(context, database, request)
        work = partial(_graphs, EncoderTokenizer.of(context.inputs["encoder"]), neighbours, seed, asked)
    else:
        database.keep("entity_vocabulary", "examples_wk_graphs/entity_vocabulary")
        database.keep("graph_entities", "examples_wk_graphs/graph_entities")
        work = partial(_without_graphs)
    database.keep(
        "wk_sentences", "evaluate/wk_sentences", split=settings.split, inductive=inductive, seed=seed
    )
    count_drops(context, database, "evaluate/wk_drops")
    find_reverse_leaks(database, VISIBLE_SPLITS[settings.split])
    shards = text_shards(database.stream("evaluate/wk_queries"), SHARD_CHARACTERS)
    return run_shards(context, "queries", work, shards, None, "queries") / "rows"


def no_queries(context: StepContext, split: str, inductive: bool) -> dict[str, Any]:
    """Write an empty table `ranks`, and return the result of a task with no query."""
    write_table(context.out / "ranks", RANKS.empty_table())
    which = "an entity unseen in training" if inductive else "both entities seen in training"
    return empty_result(
        "mrr", RANK_METRICS, f"no {split} triple has {which} and a sentence that mentions both"
    )


def summarise(
    context: StepContext,
    database: Database,
    split: str,
    seed: int,
    queries: pa.Table,
    side: str,
    ranks: dict[str, np.ndarray],
) -> dict[str, Any]:
    """Write the table `ranks`, and return the result. `ranks` has the `model`'s, and the baselines'."""
    others = {name: rank_metrics(values)["mrr"] for name, values in ranks.items() if name != "model"}
    own = ranks["model"]
    table = queries.append_column("side", pa.repeat(side, len(own)))
    write_table(context.out / "ranks", table.append_column("rank", pa.array(own)).select(RANKS.names))

    metrics = rank_metrics(own) | {"queries": len(own)}
    metrics |= {"lookup_mrr": others.pop("lookup")} if "lookup" in others else {}
    in_graph = queries["head_counts"].is_valid().to_numpy() & queries["tail_counts"].is_valid().to_numpy()
    slices = {"new_sentence": ~queries["trained_on"].to_numpy(), "in_graph": in_graph}
    leaks = database.rows("evaluate/wk_reverse_leaks", split=split)
    slices |= reverse_slices(
        map(itemgetter(*TRIPLE), queries.select(list(TRIPLE)).to_pylist()), map(itemgetter(*TRIPLE), leaks)
    )
    metrics |= slice_metrics("mrr", lambda chosen: rank_metrics(own[chosen])["mrr"], slices)
    return result("mrr", metrics, resampled_interval(context, 1 / own, seed), others)


def _without_graphs(shard: pa.Table) -> ShardResult:
    return shard_result(shard.select([*CARRIED, "text"]), Drops())


def _graphs(
    tokens: EncoderTokenizer, neighbours: Neighbours, seed: int, asked: str, shard: pa.Table
) -> ShardResult:
    drops = Drops()
    rows = []
    for query in shard.to_pylist():
        triple = " | ".join(query[column] for column in TRIPLE)
        text, mentions, tail, relation = query["text"], query["mentions"], query["tail"], MASKED
        if asked == "tail":
            # Every mention of the answer is hidden, and it gets no neighbours.
            hidden = {"name": "?", "number": MASKED, "degree": 0}
            mentions = [
                one | hidden | {"entity": f"{HIDDEN}{one['start']}"} if one["entity"] == tail else one
                for one in mentions
            ]
            tail = next(one["entity"] for one in mentions if one["entity"].startswith(HIDDEN))
            relation = query["gold"]
        # The whole sentence is read even past max_length, so that no query is lost to a training setting.
        graph = WkGraph(text, tokens.encode(text), mentions, tokens, tokens.positions - 3, Drops())
        if not {query["head"], tail} <= graph.entities.keys():
            drops.add("held-out triple whose mentions the encoder cannot reach", triple)
            continue
        graph.attach(query["head"], Edge("?", "?", relation, tail, "", MASKED))
        # A given split may list the asked triple under training too.
        excluded = query["head"], query["relation"], query["tail"]
        probability = float(neighbours.request.neighbour_probability > 0)
        neighbours.attach(graph, mentions, probability, random.Random(f"{seed} {triple}"), Drops(), excluded)
        rows.append(query | graph.row())
    schema = pa.schema([*map(shard.schema.field, CARRIED), *COLUMNS.items()])
    return shard_result(pa.Table.from_pylist(rows, schema), drops)
