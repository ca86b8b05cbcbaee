"""Scores the linker and three baselines on held-out documents whose own mentions are hidden."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgmodels.scoring.metrics import bootstrap_interval
from tasks.core.database import Database, open_database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, run_shards
from tasks.core.step import Output, StepContext
from tasks.core.tables import table_of
from tasks.link.baselines import BASELINES, THRESHOLDS, baseline_predictions
from tasks.link.candidates.finder import find_keys
from tasks.link.documents import Mention, document_shards, shard_documents, usable_mentions
from tasks.link.worker import open_linker


class Outcome(NamedTuple):
    """The number of gold mentions in a document, and of predictions by how they were judged."""

    gold: int
    correct: int
    wrong: int
    unjudged: int


OUTCOMES = pa.schema(
    [
        *((name, pa.string()) for name in ("document", "split", "system")),
        ("threshold", pa.float64()),
        *((name, pa.int64()) for name in Outcome._fields),
    ]
)


def judge(predictions: Sequence[Mention], gold: Sequence[Mention], subject: str | None) -> Outcome:
    """Compare predictions with the gold mentions.

    Editors link an entity once and never the subject, so such repeats count as neither right nor wrong.
    """
    answers = {mention[:3] for mention in gold}
    excused = {subject, *(mention.entity for mention in gold)}
    covered = {offset for mention in gold for offset in range(mention.start, mention.stop)}
    correct = sum(mention[:3] in answers for mention in predictions)
    unjudged = sum(
        mention.entity in excused and covered.isdisjoint(range(mention.start, mention.stop))
        for mention in predictions
    )
    return Outcome(len(gold), correct, len(predictions) - correct - unjudged, unjudged)


def evaluate_linker(split_name: str, seed: int, context: StepContext) -> None:
    """Write each document's outcomes, and record the F1 of the linker and the baselines."""
    with open_database(context) as database:
        database.keep("gold_spans", "link/gold_spans")
        shards, total = document_shards(database, sorted({"valid", split_name}))
        work = partial(_judge_shard, context.inputs["link"])
        database.view(
            "all_outcomes", run_shards(context, "judge links", work, shards, total, "rows") / "all_outcomes"
        )
        # Without validation mentions every threshold ties, and the lowest is taken.
        chosen = database.rows("link_evaluation/baseline_threshold")
        threshold = chosen[0]["threshold"] if chosen else THRESHOLDS[0]
        database.write(
            context.out / "linking_outcomes",
            "link_evaluation/outcomes",
            split=split_name,
            threshold=threshold,
        )
        counts = {system: _counts(database, system) for system in ("linker", *BASELINES)}
    context.facts["link_probability_threshold"] = threshold
    context.facts["result"] = _result(counts, split_name, seed)


def _judge_shard(link: Output, shard: pa.Table) -> ShardResult:
    linker = open_linker(link.path, link.manifest.facts)
    documents = shard_documents(shard)
    linked = linker.link([replace(document, mentions=(), blocked=()) for document in documents], Drops())
    rows = []
    for document, spans, found in zip(
        documents, find_keys(documents, linker.table.hashes), linked, strict=True
    ):
        gold = usable_mentions(document, Drops())
        baselines = baseline_predictions(linker.table, document.text, spans)
        for system, threshold, predictions in [("linker", linker.threshold, found), *baselines]:
            outcome = judge(predictions, gold, document.subject)
            rows.append((document.id, document.split, system, threshold, *outcome))
    return ShardResult({"all_outcomes": table_of(rows, OUTCOMES)})


def _counts(database: Database, system: str) -> NDArray[np.int64]:
    """Return a system's outcomes as an array [documents, 4], with the columns of `Outcome`."""
    table = database.stream("link_evaluation/outcome_counts", system=system).read_all()
    return np.column_stack([table[name].to_numpy() for name in Outcome._fields])


def _f1(counts: NDArray[np.int64]) -> float:
    gold, correct, wrong, _ = counts.sum(axis=0).tolist()
    return 2 * correct / max(gold + correct + wrong, 1)


def _result(counts: dict[str, NDArray[np.int64]], split_name: str, seed: int) -> dict[str, Any]:
    own = counts["linker"]
    total = Outcome(*own.sum(axis=0).tolist())
    low, high = bootstrap_interval(lambda sample: _f1(own[sample]), len(own), seed)
    baseline = max(BASELINES, key=lambda name: _f1(counts[name]))
    metrics: dict[str, float | None] = {
        "f1": _f1(own),
        "precision": total.correct / max(total.correct + total.wrong, 1),
        "recall": total.correct / max(total.gold, 1),
        "f1_low": low,
        "f1_high": high,
        "baseline_f1": _f1(counts[baseline]),
        **{f"baseline_{name}_f1": _f1(counts[name]) for name in BASELINES},
        "unjudged": total.unjudged,
    }
    reason = None
    if not total.gold:
        metrics = dict.fromkeys(metrics)
        reason = f"no {split_name} document has a hyperlink or a given mention"
    metrics["queries"] = total.gold
    return {"metrics": metrics, "main": "f1", "baseline": baseline.replace("_", " "), "reason": reason}
