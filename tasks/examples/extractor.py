"""Examples for the extractor: the graph's names and facts, and a sample of the corpus as passages."""

from functools import partial

import pyarrow as pa

from kgmodels.data.example_specs import LinkedPassages
from kgmodels.data.parquet import row_count
from kgmodels.errors import BadInput
from kgmodels.models.extractor.tables import ENTITIES, FACTS, RELATIONS, VALID_FACTS, VALUES
from tasks.core.database import Database, count_drops
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, run_shards, text_shards
from tasks.core.step import StepContext
from tasks.core.tables import table_of, write_table
from tasks.examples.chunking import SHARD_CHARACTERS
from tasks.examples.linked_passages import PassageCutter
from tasks.examples.tokenization import EncoderTokenizer
from tasks.examples.values import graph_values

MAX_TYPES = 250
VALUES_SCHEMA = pa.schema(dict.fromkeys(["value", "entity", "kind"], pa.string()) | {"is_tail": pa.bool_()})


def write_extractor_examples(
    context: StepContext, database: Database, request: LinkedPassages, seed: int
) -> None:
    """Write the tables that the extractor trains on.

    Raises:
        BadInput: There is no training fact, or no document mentions both entities of one.
    """
    _write_graph(context, database)
    if not row_count(context.out / FACTS):
        raise BadInput(
            "The graph has no training facts, from which the extractor learns its relations. Name a file of "
            "facts with --set graph.path=PATH, or only link the documents, with --until link."
        )
    cutter = PassageCutter(request, EncoderTokenizer.of(context.inputs["encoder"]), context.out / VALUES)
    shards = text_shards(database.stream("examples_extractor/documents", among="documents"), SHARD_CHARACTERS)
    total = context.inputs["parse"].manifest.rows["documents"]
    folder = run_shards(context, "passages", partial(_cut, cutter), shards, total, "documents")
    database.view("all_passages", folder / "passages")
    database.keep("sampled", "examples_extractor/sampled", seed=seed, tokens=request.training_tokens)
    for table, is_labelled in ((request.table, True), (request.unlabelled_table, False)):
        database.write(context.out / table, "examples_extractor/passages", is_labelled=is_labelled)
    count_drops(context, database, "examples_extractor/drops")
    if not row_count(context.out / request.table):
        raise BadInput(
            "No document mentions both entities of a training fact, so the extractor has nothing to learn "
            "from. Add facts that the documents state, or names and aliases as the documents spell them. "
            '`kgloom sql "FROM mentions"` shows what was linked.'
        )


def _write_graph(context: StepContext, database: Database) -> None:
    # The split's own types are partly derived from the facts, and would give the labels away.
    database.view("given_entities", context.inputs["graph"].path / "entities")
    for nodes in ("entities", "relations"):
        database.keep("node_numbers", "examples_extractor/node_numbers", nodes=nodes)
        arguments = {"nodes": nodes, "numbers": "node_numbers", "text": None, "characters": 0, "first": 0}
        database.keep(f"{nodes}_names", "examples_triples/node_texts", **arguments)
    database.write(context.out / ENTITIES, "examples_extractor/entities", types=MAX_TYPES)
    database.write(context.out / RELATIONS, "examples_extractor/relations")
    for table, split in ((FACTS, "train"), (VALID_FACTS, "valid")):
        database.write(context.out / table, "examples_extractor/facts", split=split)
    rows = graph_values(tuple(row.values()) for row in database.rows("examples_extractor/numeric_entities"))
    write_table(context.out / VALUES, table_of(rows, VALUES_SCHEMA))


def _cut(cutter: PassageCutter, shard: pa.Table) -> ShardResult:
    drops = Drops()
    return ShardResult({"passages": cutter.cut(shard, drops)}, drops)
