"""Examples for the graph models: triples of integer ids, and the tokens of their entities and relations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from tokenizers import Tokenizer

from kgmodels.data import validation_set
from kgmodels.data.example_specs import Passages, Triples
from kgmodels.data.graph import ENTITIES, RELATIONS, TRIPLES, UNSEEN
from kgmodels.data.parquet import row_count
from kgmodels.errors import BadInput
from kgmodels.text.tokenization import UNKNOWN_WORD, load_tokenizer
from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.progress import INDENT, console
from tasks.core.shards import publish_parts
from tasks.core.step import StepContext
from tasks.core.tables import part_path, write_part
from tasks.examples.passages import make_passages

NODES = pa.schema(
    dict.fromkeys(["id", "name", "text"], pa.string())
    | dict.fromkeys(["name_ids", "token_ids"], pa.list_(pa.int32()))
)
NUMBERS = {"entities": "entity_numbers", "relations": "relation_numbers"}
CHARACTERS_PER_TOKEN = 20
UNKNOWN_TOKENS = ("[UNK]", "<unk>")
VISIBLE_SPLITS = {"valid": ("train", "valid"), "test": ("train", "valid", "test", "context")}
"""The splits that an evaluation reads. On validation data, test triples are not even used to filter."""


@dataclass
class TextCounts:
    """What tokenising lost: words, and the ends of long texts. A truncated text is still used."""

    drops: Drops = field(default_factory=Drops)
    truncated: int = 0


def assign_node_ids(database: Database, splits: Sequence[str]) -> None:
    """Make the tables that give the entities and relations of these splits their integer ids."""
    for nodes, numbers in NUMBERS.items():
        database.keep(numbers, f"examples_triples/numbered_{nodes}", splits=list(splits))


def node_batches(
    database: Database,
    nodes: str,
    request: Triples,
    tokenizer: Tokenizer | None,
    counts: TextCounts,
    first: int = 0,
) -> Iterator[pa.RecordBatch]:
    """Yield the `entities` or `relations` with their tokens, in the order of their ids, from `first` on."""
    limit = request.max_length
    parameters = {"text": request.text, "characters": CHARACTERS_PER_TOKEN * limit, "first": first}

    def tokenise(texts: list[str], counts: TextCounts) -> list[list[int]]:
        if not tokenizer:
            return [[] for _ in texts]
        unknown = tokenizer.token_to_id(UNKNOWN_WORD)
        unknown_ids = set(map(tokenizer.token_to_id, UNKNOWN_TOKENS))
        lists = []
        for text, encoding in zip(texts, tokenizer.encode_batch_fast(texts, False, False), strict=True):
            ids = encoding.ids
            counts.drops.add("word without a vector", text, sum(token == unknown for token in ids))
            counts.drops.add(
                "word that the encoder cannot spell", text, sum(token in unknown_ids for token in ids)
            )
            ids = [token for token in ids if token != unknown]
            counts.truncated += len(ids) > limit
            lists.append(ids[:limit])
        return lists

    for batch in database.stream(
        "examples_triples/node_texts", nodes=nodes, numbers=NUMBERS[nodes], **parameters
    ):
        names, texts = (
            tokenise(batch["readable_name"].to_pylist(), TextCounts()),
            tokenise(batch["text"].to_pylist(), counts),
        )
        yield pa.record_batch([batch["id"], batch["name"], batch["text"], names, texts], NODES)


def write_triples(context: StepContext, database: Database, request: Triples, seed: int) -> None:
    """Write the training and validation triples, and the texts of every node.

    Raises:
        BadInput: There is no training triple.
    """
    assign_node_ids(database, ["train"])
    for table, split in ((TRIPLES, "train"), (f"valid_{TRIPLES}", "valid")):
        database.write(
            context.out / table, "examples_triples/numbered_triples", table="triples", split=split, seed=seed
        )
    if not row_count(context.out / TRIPLES):
        raise BadInput(
            "There is no training triple, so there is nothing to train on. Give a larger graph, "
            "or lower split.valid and split.test."
        )
    tokenizer = load_tokenizer(context.inputs["encoder"].path / "tokenizer.json") if request.text else None

    def write_nodes(prefix: str, counts: TextCounts) -> None:
        for table, nodes in ((ENTITIES, "entities"), (RELATIONS, "relations")):
            batches = node_batches(
                database, nodes, request, tokenizer, counts, row_count(context.out / table)
            )
            write_part(part_path(context.out / f"{prefix}{table}"), NODES, batches)

    counts = TextCounts(context.drops)
    write_nodes("", counts)
    assign_node_ids(database, VISIBLE_SPLITS["valid"])
    write_nodes(validation_set.PREFIX, TextCounts())
    for table, source in ((validation_set.TRUE, "triples"), (validation_set.FALSE, "negatives")):
        database.write(
            context.out / table, "examples_triples/numbered_triples", table=source, split="valid", seed=seed
        )
    assign_node_ids(database, VISIBLE_SPLITS["test"])
    write_nodes(UNSEEN, counts)
    # Not put in the metadata: that enters the digest, by which a model trained from a bundle is accepted.
    if counts.truncated:
        console.print(f"{INDENT}{counts.truncated:,} texts are truncated to max_length {request.max_length}")
    if request.passages and "link" in context.inputs:
        passages = make_passages(context, database, Passages(request.max_length), seed, "train")
        publish_parts(passages, context.out / Passages.table)
