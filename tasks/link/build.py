"""Builds the stage's tables: counts aliases, fits the scorer, then links every document."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgmodels.data.parquet import read_table
from tasks.core.database import Database, open_database
from tasks.core.shards import ShardResult, publish_parts, run_shards
from tasks.core.step import StepContext
from tasks.link.candidates.counting import write_alias_table
from tasks.link.documents import document_shards, shard_documents
from tasks.link.scoring.examples import contrastive_examples, linked_examples
from tasks.link.scoring.features import FEATURES
from tasks.link.scoring.scorer import Supervision, fit_scorer
from tasks.link.sentences import load_pipeline
from tasks.link.settings import LinkSettings
from tasks.link.threshold import DEFAULT_THRESHOLD, choose_threshold
from tasks.link.worker import link_tables, open_linker

# The scorer is fitted on a sample of the training documents with about this much text.
SAMPLE_CHARACTERS = 2_000_000
# With fewer true examples than this, the trees would learn mostly noise.
MIN_EXAMPLES = 200
MAX_UNKNOWN_NAMES = 10_000


def build_links(settings: LinkSettings, context: StepContext) -> None:
    """Write the alias table, the scorer, and the mentions, sentences and unknown names of the documents."""
    language = context.inputs["parse"].manifest.facts["language"] or "xx"
    # A pipeline that is not installed is reported before the long work.
    load_pipeline(language, settings.spacy_model)
    from_infoboxes = context.inputs["graph"].manifest.facts["from_infoboxes"]
    threshold = settings.threshold or DEFAULT_THRESHOLD
    context.facts.update(language=language, threshold=threshold, graph_from_infoboxes=from_infoboxes)
    with open_database(context) as database:
        database.keep("gold_spans", "link/gold_spans")
        write_alias_table(context, database, language, from_infoboxes)
        _fit(context, database)
        if context.facts["supervision"] == "links" and not settings.threshold:
            context.facts["threshold"] = choose_threshold(context, database)

        work = partial(_link_shard, settings, context.out, context.facts)
        shards, total = document_shards(database, ["train", "valid", "test"])
        folder = run_shards(context, "link", work, shards, total, "rows")
        for table in ("mentions", "sentences"):
            publish_parts(folder / table, context.out / table)
        database.view("name_counts", folder / "name_counts")
        database.write(context.out / "unknown_names", "link/unknown_names", limit=MAX_UNKNOWN_NAMES)
        database.view("mentions", context.out / "mentions")
        context.facts["mentions"] = {row["source"]: row["count"] for row in database.rows("link/sources")}


def _fit(context: StepContext, database: Database) -> None:
    """Fit the scorer to the links if there are enough, else to unambiguous matches if there are enough."""
    annotated_share = database.rows("link/annotated_share")[0]["share"]
    attempts: list[tuple[Supervision, float]] = [("unambiguous matches", 0.0)]
    if annotated_share:
        attempts.insert(0, ("links", annotated_share))
    for supervision, share in attempts:
        context.facts.update(supervision="none", annotated_share=share)
        database.keep(
            "sample", "link/sample", split="train", characters=SAMPLE_CHARACTERS, annotated=bool(share)
        )
        shards, total = document_shards(database, ["train"], "sample")
        work = partial(_examples_shard, supervision, context.out, dict(context.facts))
        folder = run_shards(context, f"learn from {supervision}", work, shards, total, "rows")
        examples = read_table(folder / "examples")
        labels = examples["label"].to_numpy()
        if labels.sum() >= MIN_EXAMPLES:
            rows = np.column_stack([examples[name].to_numpy() for name in FEATURES])
            fit_scorer(context.out, supervision, rows, labels)
            context.facts.update(supervision=supervision, examples=len(labels))
            return


def _examples_shard(
    supervision: Supervision, folder: Path, facts: dict[str, Any], shard: pa.Table
) -> ShardResult:
    make = linked_examples if supervision == "links" else contrastive_examples
    batches = [make(*batch) for batch in open_linker(folder, facts).candidates(shard_documents(shard))]
    rows = np.concatenate([np.zeros((0, len(FEATURES)), np.float32), *(rows for rows, _ in batches)])
    labels = np.concatenate([np.zeros(0, bool), *(labels for _, labels in batches)])
    return ShardResult({"examples": pa.table([*rows.T, labels], [*FEATURES, "label"])})


def _link_shard(settings: LinkSettings, folder: Path, facts: dict[str, Any], shard: pa.Table) -> ShardResult:
    return link_tables(settings, folder, facts, shard_documents(shard), count_names=True)
