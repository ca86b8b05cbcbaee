"""Reads MediaWiki's `page`, `page_props` and `redirect` tables from their SQL dumps. No SQL is run."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.core.progress import progress
from tasks.core.tables import write_rows
from tasks.readers.compressed import MAX_LINE_CHARACTERS, open_unpacked

SCHEMA = pa.schema({"page": pa.int64(), "value": pa.string()})
TABLES = ("page", "page_props", "redirect")

# Bytes throughout: page_props holds values that are not text.
_VALUE = rb"'(?:[^'\\]++|\\.|'')*+'|[^,()']*+"
_ESCAPE = re.compile(rb"\\(.)|'(')", re.DOTALL)
_INSERT = re.compile(rb"INSERT INTO `\w+` VALUES\s*")
_CREATE = re.compile(rb"CREATE TABLE `(\w+)`")
_COLUMN = re.compile(rb"\s+`(\w+)` ")

Keep = Callable[..., bytes | None]
# For each table: the page's column, further columns, and the value that those give an article's row.
_READ: dict[str, tuple[str, tuple[str, ...], Keep]] = {
    "page": (
        "page_id",
        ("page_namespace", "page_title"),
        lambda space, title: title if space == b"0" else None,
    ),
    "page_props": (
        "pp_page",
        ("pp_propname", "pp_value"),
        lambda name, value: value if name == b"'wikibase_item'" else None,
    ),
    "redirect": (
        "rd_from",
        ("rd_namespace", "rd_title", "rd_interwiki"),
        lambda space, title, wiki: title if space == b"0" and wiki in (b"''", b"NULL") else None,
    ),
}


def write_sql_tables(scratch: Path, files: Sequence[Path]) -> dict[str, Path]:
    """Write each of TABLES as rows of a page's number and its title, item or target. Return the folders."""
    given: dict[str, Path] = {}
    for file in files:
        table = _table_of(file)
        if table in given:
            raise BadInput(
                f"corpus.titles: {given[table]} and {file} both hold `{table}`. Name one wiki's files."
            )
        given[table] = file
    if given and "page" not in given:
        raise BadInput(
            f"corpus.titles: {files[0]} has only page numbers. Give the wiki's page.sql.gz with it."
        )
    for table in TABLES:
        write_rows(scratch / f"sql_{table}", SCHEMA, _rows(given[table], table) if table in given else ())
    return {f"sql_{table}": scratch / f"sql_{table}" for table in TABLES}


def _lines(file: Path) -> Iterator[tuple[int, bytes]]:
    with (
        open_unpacked(file) as (stream, raw),
        progress("reading titles", file.stat().st_size / 1e6, "MB") as advance,
    ):
        position = 0
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), b""), start=1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise BadInput(
                    f"{file}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} bytes."
                )
            if raw.tell() > position:
                advance((raw.tell() - position) / 1e6)
                position = raw.tell()
            yield number, line


def _table_of(file: Path) -> str:
    created = next((found[1].decode() for _, line in _lines(file) if (found := _CREATE.match(line))), None)
    if created not in TABLES:
        raise BadInput(f"corpus.titles: {file} creates none of the tables {', '.join(TABLES)}. Leave it out.")
    return created


def _rows(file: Path, table: str) -> Iterator[tuple[int, str]]:
    page, others, keep = _READ[table]
    columns: list[str] = []
    row, is_open, number = None, False, 0
    for number, line in _lines(file):
        if insert := _INSERT.match(line):
            row, is_open = row or _row_pattern(file, columns, (page, *others)), True
        elif row is None and (column := _COLUMN.match(line)):
            columns.append(column[1].decode())
        if row is None or not is_open:
            continue
        position = insert.end() if insert else 0
        while found := row.match(line, position):
            position = found.end()
            first, *rest = found.group(page, *others)
            if (value := keep(*rest)) is not None and first.isdigit():
                yield (
                    int(first),
                    _ESCAPE.sub(rb"\1\2", value[1:-1]).decode(errors="replace").replace("_", " "),
                )
        if (rest_of_line := line[position:].strip()) not in (b"", b";"):
            raise BadInput(
                f"{file}, line {number}: a row is cut off or does not fit the table. Download it again."
            )
        is_open = not rest_of_line
    if is_open:
        raise BadInput(f"{file}, line {number}: the last statement is cut off. Download it again.")


def _row_pattern(file: Path, columns: Sequence[str], wanted: Sequence[str]) -> re.Pattern[bytes]:
    """Return the pattern of one row. It is built from the columns, which differ from year to year."""
    if missing := set(wanted) - set(columns):
        raise BadInput(f"{file}: its table has no column {min(missing)}. Give a dump from 2010 or later.")
    cells = (b"(?%s%s)" % (b"P<%s>" % name.encode() if name in wanted else b":", _VALUE) for name in columns)
    return re.compile(rb"\s*\(" + b",".join(cells) + rb"\),?", re.DOTALL)
