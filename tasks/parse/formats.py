"""Tells a corpus's files from what lies beside them, by name."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from kgmodels.errors import BadInput
from tasks.readers.compressed import plain_name

Format = Literal["xml", "jsonl", "text"]

# The parts of a big dump are named like `enwiki-pages-articles1.xml-p1p41242.bz2`.
_XML = re.compile(r"\.xml(-[^.]*)?$")
_DUMP_INDEX = re.compile(r"-index\d*\.txt(-[^.]*)?\.bz2$|multistream-index")
_NOTES = frozenset({"readme", "source", "license", "licence", "copying", "notice"})


def format_of(file: Path) -> Format | None:
    """Return the format that a file's name shows, or None if it holds no documents."""
    name = plain_name(file)
    if _XML.search(name.name):
        return "xml"
    if name.suffix in (".jsonl", ".ndjson", ".json"):
        return "jsonl"
    if name.suffix == ".txt" and not _DUMP_INDEX.search(file.name.lower()):
        return "text"
    return None


def root_of(location: str) -> Path:
    """Return the folder that a corpus's paths are relative to. A glob's ends before its first wildcard."""
    path = Path(location)
    if path.exists():
        return path if path.is_dir() else path.parent
    return Path(*itertools.takewhile(lambda part: not re.search(r"[*?[]", part), path.parent.parts))


def is_sql(file: Path) -> bool:
    """Return whether the file is named as an SQL dump."""
    return plain_name(file).suffix == ".sql"


def choose_title_files(found: Sequence[Path]) -> list[Path]:
    """Return the SQL dumps if there are any, since other files beside them are the rest of a download."""
    return list(filter(is_sql, found)) or list(found)


def choose_files(
    found: Sequence[Path], title_files: Sequence[Path], location: str
) -> tuple[list[Path], list[Path]]:
    """Return the files that hold documents, and the others."""
    if list(found) == [Path(location)] and format_of(found[0]):
        return [found[0]], []
    # Among other files, a .json file is more likely to be notes on the corpus than a part of it.
    chosen = [
        file for file in found if format_of(file) in ("xml", "jsonl") and plain_name(file).suffix != ".json"
    ]
    if not chosen:
        titles = {file.resolve() for file in title_files}
        chosen = [
            file
            for file in found
            if format_of(file) == "text"
            and file.resolve() not in titles
            and plain_name(file).stem not in _NOTES
        ]
    if not chosen:
        raise BadInput(
            f"corpus.path: {location} holds no corpus, going by the file names. Give a MediaWiki dump "
            "(.xml; not its index), JSON Lines (.jsonl) or text files (.txt), plain or as .gz or .bz2."
        )
    return chosen, sorted(set(found) - set(chosen))
