"""Reads the titles file: a title and an entity id on each row."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.core.tables import write_rows
from tasks.parse.wikitext.site import Site
from tasks.readers.delimited import read_rows

SCHEMA = pa.schema([("position", pa.int64()), ("title", pa.string()), ("entity", pa.string())])

_HEADER = re.compile(r"(page.?)?title\t(q?id|entity|item|wikidata)(.?id)?", re.IGNORECASE)


def write_titles(folder: Path, files: Sequence[Path], site: Site) -> None:
    """Write the files' normalised titles and their entity ids, in order."""
    rows = ((position, *row) for position, row in enumerate(_rows(files, site)))
    write_rows(folder, SCHEMA, rows)


def _rows(files: Sequence[Path], site: Site) -> Iterator[tuple[str, str]]:
    for file in files:
        found = False
        for number, cells in read_rows(file, min_cells=2):
            title = site.normalise(cells[0])
            if len(cells) < 2 or not title or not cells[1]:
                raise BadInput(
                    f"{file}, line {number}: a title or its entity id is missing. Write the title, a tab "
                    "(in a .csv file, a comma) and the id."
                )
            if found or not _HEADER.fullmatch("\t".join(cells[:2])):
                found = True
                yield title, cells[1]
        if not found:
            raise BadInput(f"{file} holds no titles. Write a title, a tab and an entity id on each line.")
