"""What the data stages are timed against. Each gives its seconds."""

import bz2
import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kgmodels.data.parquet import read_table
from kgmodels.text.tokenization import load_tokenizer
from tasks.core.step import Output


@contextmanager
def _clock() -> Iterator[list[float]]:
    seconds, started = list[float](), time.perf_counter()
    yield seconds
    seconds.append(time.perf_counter() - started)


def wikiextractor(program: str, dump: Path) -> float:
    """Time wikiextractor. It is AGPL, so it only ever runs as a separate program."""
    with tempfile.TemporaryDirectory() as folder, _clock() as seconds:
        flags = ["--json", "--links", "--no-templates", "--processes", "2", "--quiet", "--output", folder]
        subprocess.run([program, *flags, dump], check=True, stdout=sys.stderr)
    return seconds[0]


def bz2_alone(dump: Path) -> float:
    """Time decompression alone, on two threads."""
    data = dump.read_bytes()
    with ThreadPoolExecutor(2) as threads, _clock() as seconds:
        streams = [b"BZh91AY&SY" + rest for rest in data.split(b"BZh91AY&SY")[1:]]
        sum(map(len, threads.map(bz2.decompress, streams)))
    return seconds[0]


def json_loop(dump: Path, ours: Output) -> float:
    """Time a `json.loads` loop that extracts the same rows, which is checked, and writes nothing."""
    items, statements = [], []
    with gzip.open(dump) as stream, _clock() as seconds:
        for line in stream:
            if len(line) < 4:
                continue
            entity = json.loads(line.rstrip(b",\n"))
            if not (article := (entity.get("sitelinks") or {}).get("enwiki")):
                continue
            label, description, aliases = (
                (entity.get(kind) or {}).get("en") for kind in ("labels", "descriptions", "aliases")
            )
            items.append(
                (
                    entity["id"],
                    article["title"],
                    label,
                    description,
                    [alias["value"] for alias in aliases or ()],
                )
            )
            for relation, claims in (entity.get("claims") or {}).items():
                for claim in claims:
                    value = claim["mainsnak"].get("datavalue", {}).get("value")
                    if (
                        claim["rank"] != "deprecated"
                        and isinstance(value, dict)
                        and value.get("entity-type") == "item"
                    ):
                        statements.append((entity["id"], relation, f"Q{value['numeric-id']}"))
    found = read_table(ours.path / "wikidata_statements").to_pydict().values()
    assert statements == list(zip(*found, strict=True)) and len(items) == ours.manifest.rows["wikidata_items"]
    return seconds[0]


def phrase_matcher(parse: Output, link: Output) -> float:
    """Time spaCy's `PhraseMatcher` on the same aliases. Making the patterns is not timed."""
    import spacy
    from spacy.matcher import PhraseMatcher

    pipeline: Any = spacy.blank("en")
    matcher = PhraseMatcher(pipeline.vocab)
    matcher.add(
        "alias", list(pipeline.tokenizer.pipe(set(read_table(link.path / "aliases")["alias"].to_pylist())))
    )
    texts = read_table(parse.path / "documents")["text"].to_pylist()
    with _clock() as seconds:
        for document in pipeline.tokenizer.pipe(texts):
            matcher(document)
    return seconds[0]


def tokeniser(parse: Output, split: Output, encoder: Path) -> float:
    """Time the fast tokenizer on both cores, with offsets, over the documents of the examples."""
    parts = read_table(split.path / "document_splits").to_pylist()
    used = {row["id"] for row in parts if row["split"] != "test"}
    texts = [
        row["text"]
        for row in read_table(parse.path / "documents", ["id", "text"]).to_pylist()
        if row["id"] in used
    ]
    loaded = load_tokenizer(encoder / "tokenizer.json")
    with _clock() as seconds:
        for first in range(0, len(texts), 64):
            loaded.encode_batch(texts[first : first + 64], add_special_tokens=False)
    return seconds[0]
