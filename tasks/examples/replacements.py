"""WKLM's examples: replicas of each passage, with some mentions swapped for others of their type."""

import random
from functools import partial
from pathlib import Path

import pyarrow as pa

from kgmodels.data.example_specs import Replacements
from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.step import StepContext
from tasks.examples.chunking import Passage, choose_documents, shard_result, token_spans
from tasks.examples.fact_windows import cut_replicas, run_replicas
from tasks.examples.substitutes import Pool, Substitute, model_columns, open_pool, substituted
from tasks.examples.tokenization import EncoderTokenizer

MENTION = pa.struct(
    {
        "start": pa.int32(),
        "stop": pa.int32(),
        "text": pa.string(),
        "entity": pa.string(),
        "replaced": pa.bool_(),
        "original_text": pa.string(),
        "original_entity": pa.string(),
        "type": pa.string(),
    }
)
MODEL_COLUMNS = {
    "length": pa.int32(),
    "token_ids": pa.list_(pa.int32()),
    "token_starts": pa.list_(pa.int32()),
    "token_stops": pa.list_(pa.int32()),
    "is_original": pa.list_(pa.bool_()),
    "is_replaceable": pa.list_(pa.bool_()),
}
SCHEMA = pa.schema(
    {
        "document": pa.string(),
        "passage": pa.int32(),
        "replica": pa.int32(),
        "text": pa.string(),
        "mentions": pa.list_(MENTION),
        "masked_start": pa.int32(),
    }
    | MODEL_COLUMNS
)


def make_replacements(
    context: StepContext, database: Database, request: Replacements, seed: int, split: str
) -> Path:
    """Make one split's replacement examples, and return their scratch folder."""
    choose_documents(database, split, seed)
    pool = open_pool(context, database, request.substitutes, seed, split)
    replicas = request.replicas if split == "train" else 1
    work = partial(_replicate, request, replicas, EncoderTokenizer.of(context.inputs["encoder"]), pool, seed)
    name = f"{split} replacements"
    return run_replicas(context, database, "pooled_mentions", name, work, request, replicas, seed)


def choose_substitutes(
    passage: Passage, pool: Pool, probability: float, rng: random.Random, drops: Drops
) -> dict[int, Substitute]:
    """Draw substitutes for some of a passage's mentions, by the mention's index.

    Two mentions in a row are never both replaced, since the two changes could make a true statement.
    """
    substitutes: dict[int, Substitute] = {}
    for number, mention in enumerate(passage.mentions):
        wanted = number - 1 not in substitutes and rng.random() < probability
        if wanted and (substitute := pool.draw(passage, mention, rng, drops)):
            substitutes[number] = substitute
    return substitutes


def _masked_start(passage: Passage, request: Replacements, seed: str) -> int:
    """Return the first token of the replaceable mention that this copy masks, or 0 if it masks none."""
    if not request.value_mask_rate:
        return 0
    # Apart from the substitutes' generator, so that WKLM and its control mask alike.
    rng = random.Random(f"{seed} mask {passage.number} {passage.document}")
    spans = token_spans(passage.tokenised, passage.mentions, request.max_length - 2)
    starts = [span[0] + 1 for span, one in zip(spans, passage.mentions, strict=True) if span and one["pools"]]
    return rng.choice(starts) if starts and rng.random() < request.value_mask_rate else 0


def _replicate(
    request: Replacements, replicas: int, tokens: EncoderTokenizer, pool: Pool, seed: int, shard: pa.Table
) -> ShardResult:
    drops = Drops()
    tables = []
    for replica, passages in enumerate(cut_replicas(shard, tokens, request, replicas, seed, drops)):
        rows = []
        for passage, rng in passages:
            masked = _masked_start(passage, request, f"{seed} {replica}")
            chosen = (
                {} if masked else choose_substitutes(passage, pool, request.replace_probability, rng, drops)
            )
            copy = substituted(passage, chosen, tokens)
            rows.append(
                {"document": copy.document, "passage": copy.number, "replica": replica}
                | {"text": copy.text, "mentions": copy.mentions, "masked_start": masked}
                | model_columns(copy.tokenised, copy.mentions, tokens, request.max_length, drops)
            )
        tables.append(pa.Table.from_pylist(rows, SCHEMA))
    return shard_result(pa.concat_tables(tables), drops)
