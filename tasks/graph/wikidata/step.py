"""Turns a Wikidata JSON dump into tables. It is read once, so changing a filter costs no second pass."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from kgmodels.data.parquet import row_count
from kgmodels.errors import BadInput
from tasks.core.shards import join_parts, run_shards
from tasks.core.step import Step, StepContext
from tasks.fetch.local import list_files
from tasks.fetch.step import Source
from tasks.graph.wikidata.worker import MAX_ENTITY_BYTES, SCHEMAS, Lines, Selection, read_shard
from tasks.readers import bz2_blocks
from tasks.readers.compressed import open_unpacked, plain_name

SHARD_BYTES = 16 << 20


def dump_files(location: str) -> list[Path]:
    """Return the dump's files at `graph.path`."""
    found = list_files(location, "graph.path")
    dumps = found if found == [Path(location)] else [file for file in found if is_json(file)]
    if not dumps:
        raise BadInput(
            f"graph.path: {location} holds no .json, .json.gz or .json.bz2 file. Give Wikidata's dump."
        )
    return dumps


def is_json(file: Path) -> bool:
    """Return whether the file's name marks it as JSON, compressed or not."""
    return plain_name(file).suffix in (".json", ".jsonl", ".ndjson")


def wikidata_step(source: Source, selection: Selection) -> Step:
    """Return the step that reads a dump's items, properties, statements and sitelinks."""
    return Step(
        "graph",
        "wikidata",
        1,
        selection._asdict(),
        {"graph": source.step},
        partial(_build, source, selection),
    )


def _build(source: Source, selection: Selection, context: StepContext) -> None:
    files = dump_files(source.location(context))
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    folder = run_shards(
        context, "read Wikidata", partial(read_shard, selection), _shards(files), megabytes, "MB"
    )
    for table in SCHEMAS:
        join_parts(folder / table, context.out / table)
    if not row_count(context.out / "wikidata_items"):
        raise BadInput(
            f"{files[0]} holds no item"
            + (f" with an article in {selection.wiki}" if selection.needs_article else "")
            + ". Check graph.language and graph.wiki, or set graph.items to 'all'."
        )


def _shards(files: Sequence[Path]) -> Iterator[tuple[Lines | bz2_blocks.Span, float]]:
    for file in files:
        if bz2_blocks.is_worth_cutting(file):
            yield from ((span, span.megabytes) for span in bz2_blocks.cut(file))
            continue
        # gzip can be unpacked only from its start, but that is many times quicker than reading the JSON.
        with open_unpacked(file) as (stream, raw):
            line, position, is_last = 1, 0, False
            while not is_last:
                text = stream.read(SHARD_BYTES) + stream.readline(MAX_ENTITY_BYTES + 1)
                is_last = not stream.peek(1)  # type: ignore[attr-defined]
                yield Lines(str(file), line, text, is_last), (raw.tell() - position) / 1e6
                line, position = line + text.count(b"\n"), raw.tell()
