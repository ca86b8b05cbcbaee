"""Finds the training sentences that state a probe's facts, to hold them out or to measure contamination.

A sentence states a fact if it has both subject and object, as a mention or by name. An article's subject
counts as being in all its sentences.
"""

import bisect
import itertools
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from tasks.core.database import Database, count_drops, open_database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.step import Step, StepContext
from tasks.core.tables import open_shared, table_of, write_shared
from tasks.examples.chunking import choose_documents, run_documents, shard_documents, shard_result
from tasks.link.matching import Hashes, find_spans, hash_texts
from tasks.probes.facts import SCHEMA

STATING = pa.schema(
    {
        "document": pa.string(),
        "start": pa.int32(),
        "stop": pa.int32(),
        "text": pa.string(),
        "number": pa.int64(),
    }
)


def hold_out_step(sources: dict[str, Step]) -> Step:
    """Return the step that lists the sentences to hold out. `sources` are `parse`, `split` and `link`."""
    return Step("link", "held_out", 1, {}, dict(sources), _hold_out)


def exposure_step(facts: Step, sources: dict[str, Step]) -> Step:
    """Return the step that labels each fact as seen in training, held out or unseen."""
    return Step("link", "exposure", 2, {}, sources | {"facts": facts}, _measure_contamination)


def _hold_out(context: StepContext) -> None:
    with open_database(context) as database:
        _find_stating(context, database, "held_facts")
        database.write(context.out / "held_sentences", "contamination/held_sentences")
        count_drops(context, database, "contamination/sentence_drops")


def _measure_contamination(context: StepContext) -> None:
    with open_database(context) as database:
        if "held_facts" not in context.inputs["split"].manifest.rows:
            database.empty("held_facts", SCHEMA)
        _find_stating(context, database, "probe_facts")
        database.write(context.out / "exposure", "contamination/exposure")


def _find_stating(context: StepContext, database: Database, facts: str) -> None:
    """Make the tables `fact_ends` and `stating` for the named table of facts."""
    database.keep("fact_ends", "split_hold_out/fact_ends", facts=facts, entities="entities")
    if "parse" not in context.inputs:
        database.empty("stating", STATING)
        return
    write_shared(
        file := context.scratch / "facts.arrow", database.stream("contamination/fact_keys", facts=facts)
    )
    choose_documents(database, "train", 0)
    database.keep("plain_mentions", "examples_passages/plain_mentions")
    database.view(
        "stating",
        run_documents(context, database, "plain_mentions", "find facts", partial(_stating, file), 0),
    )


@lru_cache(maxsize=1)
def _index(file: Path, written: int) -> tuple[dict[str, list[tuple[list[str], int]]], Hashes]:
    by_subject, names = defaultdict(list), set()
    for fact in open_shared(file).to_pylist():
        subject, answer = fact["subject"].lower(), fact["object"].lower()
        names |= {subject, answer}
        for key in {subject, *fact["subject_ids"]}:
            by_subject[key].append(([answer, *fact["object_ids"]], fact["number"]))
    return dict(by_subject), np.unique(hash_texts(sorted(names))) if names else np.zeros(0, np.uint64)


def _stating(file: Path, shard: pa.Table) -> ShardResult:
    by_subject, hashes = _index(file, file.stat().st_mtime_ns)
    sentences = []
    for document in shard_documents(shard):
        starts, text = document["sentence_starts"], document["text"]
        keys: list[set[str]] = [{document["id"]} for _ in starts]
        for mention in document["mentions"]:
            keys[bisect.bisect_right(starts, mention["start"]) - 1].add(mention["entity"])
        for (start, stop), present in zip(itertools.pairwise([*starts, len(text)]), keys, strict=True):
            sentences.append((document["id"], start, stop, text[start:stop], present))
    lowered = [sentence[3].lower() for sentence in sentences]
    rows = []
    for (*sentence, present), text, spans in zip(
        sentences, lowered, find_spans(lowered, hashes), strict=True
    ):
        present |= {text[start:stop] for start, stop in spans}
        stated = {
            number
            for key in present
            for ends, number in by_subject.get(key, ())
            if not present.isdisjoint(ends)
        }
        rows += [(*sentence, number) for number in sorted(stated)]
    return shard_result(table_of(rows, STATING), Drops())
