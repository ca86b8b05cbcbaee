"""CoLAKE's examples: WK graphs whose neighbours are training triples."""

import logging
import random
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from kgmodels.data.example_specs import WkGraphs
from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.step import StepContext
from tasks.core.tables import open_shared, write_shared
from tasks.examples.chunking import Mention, choose_documents, shard_result
from tasks.examples.fact_windows import cut_replicas, run_replicas
from tasks.examples.tokenization import EncoderTokenizer
from tasks.examples.wk_graph import COLUMNS, Edge, WkGraph

SCHEMA = pa.schema({"document": pa.string(), "passage": pa.int32(), "replica": pa.int32()} | COLUMNS)

log = logging.getLogger("kgloom")


@dataclass(frozen=True)
class Neighbours:
    """The training triples, grouped by head. A mention's `first` and `degree` give its entity's row range."""

    file: Path
    request: WkGraphs

    def attach(
        self,
        graph: WkGraph,
        mentions: list[Mention],
        probability: float,
        rng: random.Random,
        drops: Drops,
        excluded: tuple[str, str, str] | None = None,
    ) -> None:
        """With this probability, attach a sample of each anchor's triples, other than `excluded`."""
        columns = open_shared(self.file).columns
        by_entity = {mention["entity"]: mention for mention in mentions}
        for anchor in graph.anchors:
            first, degree = by_entity[anchor]["first"], by_entity[anchor]["degree"]
            if not degree or rng.random() >= probability:
                continue
            for row in rng.sample(range(first, first + degree), min(degree, self.request.max_neighbours)):
                edge = Edge(*(column[row].as_py() for column in columns))
                triple = anchor, edge.relation, edge.tail
                if graph.length + graph.cost(edge) > self.request.max_length:
                    drops.add("neighbour that did not fit in max_length", " | ".join(triple))
                elif triple != excluded:
                    graph.attach(anchor, edge)


def open_neighbours(context: StepContext, database: Database, request: WkGraphs) -> Neighbours:
    """Return the neighbours, and make the table `graph_entities` from the view `entity_vocabulary`."""
    database.keep("graph_entities", "examples_wk_graphs/graph_entities")
    file = context.scratch / "neighbours.arrow"
    write_shared(file, database.stream("examples_wk_graphs/neighbours"))
    return Neighbours(file, request)


def make_wk_graphs(
    context: StepContext, database: Database, request: WkGraphs, seed: int, split: str
) -> Path:
    """Make one split's WK graphs, and return their scratch folder."""
    if split == "train":
        database.write(context.out / "entity_vocabulary", "examples_wk_graphs/entity_vocabulary")
        database.write(context.out / "relation_vocabulary", "examples_wk_graphs/relation_vocabulary")
    neighbours = open_neighbours(context, database, request)
    choose_documents(database, split, seed)
    database.keep("anchor_mentions", "examples_wk_graphs/anchor_mentions")
    if split == "train" and not database.rows("examples_wk_graphs/any_neighbour"):
        log.warning(
            "No mentioned entity is the head of a training triple, so the WK graphs hold no knowledge. "
            "If the graph has ids of its own, join the articles to them with corpus.titles."
        )
    replicas = request.replicas if split == "train" else 1
    work = partial(_graphs, replicas, EncoderTokenizer.of(context.inputs["encoder"]), neighbours, seed)
    name = f"{split} WK graphs"
    return run_replicas(context, database, "anchor_mentions", name, work, request, replicas, seed)


def _graphs(
    replicas: int, tokens: EncoderTokenizer, neighbours: Neighbours, seed: int, shard: pa.Table
) -> ShardResult:
    request, drops = neighbours.request, Drops()
    tables = []
    for replica, passages in enumerate(cut_replicas(shard, tokens, request, replicas, seed, drops)):
        rows = []
        for passage, rng in passages:
            graph = WkGraph(
                passage.text, passage.tokenised, passage.mentions, tokens, request.max_length - 2, drops
            )
            neighbours.attach(graph, passage.mentions, request.neighbour_probability, rng, drops)
            rows.append(
                {"document": passage.document, "passage": passage.number, "replica": replica} | graph.row()
            )
        tables.append(pa.Table.from_pylist(rows, SCHEMA))
    return shard_result(pa.concat_tables(tables), drops)
