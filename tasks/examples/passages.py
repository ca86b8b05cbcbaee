"""Plain passages for masked language modelling: the text that WKLM reads, with nothing replaced."""

from functools import partial
from pathlib import Path

import pyarrow as pa

from kgmodels.data.example_specs import Passages
from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.step import StepContext
from tasks.examples.chunking import choose_documents, cut_passages, run_documents, shard_result
from tasks.examples.tokenization import EncoderTokenizer

SCHEMA = pa.schema(
    {
        "document": pa.string(),
        "passage": pa.int32(),
        "text": pa.string(),
        "length": pa.int32(),
        "token_ids": pa.list_(pa.int32()),
    }
)


def make_passages(context: StepContext, database: Database, request: Passages, seed: int, split: str) -> Path:
    """Tokenise one split's passages, and return their scratch folder."""
    choose_documents(database, split, seed)
    database.keep("plain_mentions", "examples_passages/plain_mentions")
    work = partial(_tokenise, EncoderTokenizer.of(context.inputs["encoder"]), request.max_length)
    return run_documents(context, database, "plain_mentions", f"{split} passages", work, seed)


def _tokenise(tokens: EncoderTokenizer, max_length: int, shard: pa.Table) -> ShardResult:
    drops = Drops()
    rows = []
    for passage in cut_passages(shard, tokens, max_length, max_length, drops):
        ids = tokens.with_special_tokens(passage.tokenised.ids, max_length)
        row = {"document": passage.document, "passage": passage.number, "text": passage.text}
        rows.append(row | {"length": len(ids), "token_ids": ids})
    return shard_result(pa.Table.from_pylist(rows, SCHEMA), drops)
