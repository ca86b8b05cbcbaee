"""Chooses the score from which a match is linked, on validation documents."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from tasks.core.database import Database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, run_shards
from tasks.core.step import StepContext
from tasks.core.tables import table_of
from tasks.link.documents import document_shards, shard_documents, usable_mentions
from tasks.link.evaluation import Outcome, judge
from tasks.link.worker import open_linker

DEFAULT_THRESHOLD = 0.5
# A source that links few of its names gives low scores to true mentions, so lower thresholds are tried.
THRESHOLDS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, DEFAULT_THRESHOLD)
SAMPLE_CHARACTERS = 500_000
MIN_GOLD_MENTIONS = 100
TRIALS = pa.schema([("threshold", pa.float64()), *((name, pa.int64()) for name in Outcome._fields)])


def choose_threshold(context: StepContext, database: Database) -> float:
    """Return the threshold with the best F0.5. Mentions become training data, so precision counts double."""
    database.keep("sample", "link/sample", split="valid", characters=SAMPLE_CHARACTERS, annotated=True)
    shards, total = document_shards(database, ["valid"], "sample")
    work = partial(_try_shard, context.out, context.facts | {"threshold": min(THRESHOLDS)})
    database.view("trials", run_shards(context, "choose a threshold", work, shards, total, "rows") / "trials")
    best = database.rows("link/best_threshold", least_gold=MIN_GOLD_MENTIONS)
    return best[0]["threshold"] if best else DEFAULT_THRESHOLD


def _try_shard(folder: Path, facts: dict[str, Any], shard: pa.Table) -> ShardResult:
    documents = shard_documents(shard)
    hidden = [replace(document, mentions=(), blocked=()) for document in documents]
    rows = []
    for document, found in zip(documents, open_linker(folder, facts).link(hidden, Drops()), strict=True):
        gold = usable_mentions(document, Drops())
        for threshold in THRESHOLDS:
            kept = [mention for mention in found if mention.score >= threshold]
            rows.append((threshold, *judge(kept, gold, document.subject)))
    return ShardResult({"trials": table_of(rows, TRIALS)})
