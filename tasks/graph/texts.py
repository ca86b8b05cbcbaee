"""Reads names, descriptions, aliases and types, from a user's files and from the publishers' own."""

import itertools
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from kgmodels.errors import BadInput
from tasks.graph.records import Columns, RecordFile, parse_json
from tasks.graph.triples import STANDARD
from tasks.readers.compressed import MAX_LINE_CHARACTERS, check_unpacked_size, decode_lines, open_unpacked

ID = ("id", "entity", "qid", "relation", "pid")
NAME = ("name", "label", "title")
DESCRIPTION = ("description", "text", "desc")
NAMED = Columns({"id": ID, "name": NAME, "description": DESCRIPTION}, required=1)
TYPED = Columns({"id": ID, "type": ("type", "types", "class", "category")}, required=2)
ALIASED = Columns({"id": ID, "alias": ("alias", "aliases", "names", *NAME)}, required=2, open_ended=True)
SAMPLE_ROWS = 1000

Text = tuple[str, str | None, str | None]
"""An id, its name and its description."""
Pair = tuple[str, str]


def _all_text(
    file: RecordFile, line: int, cells: list[Any], expected: str, fewest: int, most: int
) -> list[str]:
    if not fewest <= len(cells) <= most or not cells[0] or not all(isinstance(cell, str) for cell in cells):
        raise file.error(
            line,
            f"expected {expected}, parted by tabs or commas, but found {cells!r:.120}. Mend or remove it.",
        )
    return cells


def read_names(file: RecordFile) -> Iterator[Text]:
    for line, cells in file.records(NAMED):
        id, name, description = [
            *_all_text(file, line, cells, "an id, a name and a description", 1, 3),
            "",
            "",
        ][:3]
        yield id, name or None, description or None


def _flat(cells: list[Any]) -> list[Any]:
    """JSON and Parquet may give several values as one list."""
    return [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]


def read_aliases(file: RecordFile) -> Iterator[Pair]:
    line, any_named = 0, False
    for line, cells in file.records(ALIASED):
        id, *aliases = _all_text(file, line, _flat(cells), "an id and its names", 1, len(_flat(cells)))
        any_named |= bool(aliases)
        yield from ((id, alias) for alias in aliases if alias)
    if line and not any_named:
        raise file.error(line, "no row has both an id and a name. Part them with tabs or commas.")


def read_types(file: RecordFile) -> Iterator[Pair]:
    for line, cells in file.records(TYPED, STANDARD):
        listed = len(cells) == 2 and isinstance(cells[1], list)
        for row in [[cells[0], item] for item in cells[1]] if listed else [cells]:
            row = _all_text(file, line, row, "an id and a type, or a triple", 2, 3)
            yield row[0], row[-1]


def _tabbed(file: RecordFile) -> Iterator[list[str]]:
    """The publishers' text files have no header and no quoting, and their text may hold further tabs."""
    with open_unpacked(file.path) as (stream, _):
        for line in decode_lines(file.path, stream):
            if line.strip():
                yield [cell.strip() for cell in line.split("\t") if cell.strip()]


def read_kgbert_names(file: RecordFile) -> Iterator[Text]:
    """Where most texts have the form "lemma, gloss", each is a name and a description."""
    texts = ((id, " ".join(rest)) for id, *rest in _tabbed(file))
    sample = list(itertools.islice(texts, SAMPLE_ROWS))
    glossed = sum(", " in text for _, text in sample) > len(sample) / 2
    for id, text in itertools.chain(sample, texts):
        name, _, gloss = text.partition(", ") if glossed else (text, "", "")
        yield id, name or None, gloss or None


def read_descriptions(file: RecordFile) -> Iterator[Text]:
    for id, *rest in _tabbed(file):
        # Freebase's descriptions keep the escapes of its dump.
        text = " ".join(rest).replace('\\"', '"').replace("\\n", " ").removesuffix("\\").strip()
        yield id, None, text or None


def read_first_names(file: RecordFile) -> Iterator[Text]:
    return ((id, names[0], None) for id, *names in _tabbed(file) if names)


def read_all_names(file: RecordFile) -> Iterator[Pair]:
    return ((id, name) for id, *names in _tabbed(file) for name in names)


def _json_items(file: RecordFile, kind: type) -> Iterator[tuple[str, Any]]:
    try:
        items = parse_json(file.path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{file.path} is not valid JSON ({error}). Download it again.") from error
    if not isinstance(items, dict) or not all(isinstance(value, kind) for value in items.values()):
        raise BadInput(f"{file.path} is not in CoDEx's form, an object with a {kind.__name__} for each id.")
    return iter(items.items())


def read_codex_names(file: RecordFile) -> Iterator[Text]:
    return (
        (id, row.get("label") or None, row.get("description") or None) for id, row in _json_items(file, dict)
    )


def read_codex_types(file: RecordFile) -> Iterator[Pair]:
    return ((id, kind) for id, kinds in _json_items(file, list) for kind in kinds)


def read_codex_extracts(file: RecordFile) -> Iterator[Text]:
    try:
        with zipfile.ZipFile(file.path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked_size(file.path, unpacked, file.path.stat().st_size)
            for member in archive.infolist():
                name = PurePosixPath(member.filename)
                if member.file_size > MAX_LINE_CHARACTERS:
                    raise BadInput(f"{file.path}: {name} is over the limit of {MAX_LINE_CHARACTERS:,} bytes.")
                if name.suffix == ".txt" and not name.name.startswith("."):
                    yield name.stem, None, " ".join(archive.read(member).decode().split()) or None
    except (zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise BadInput(f"{file.path} cannot be read ({error}). Download it again.") from error
