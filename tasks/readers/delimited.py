"""Rows of a tab-separated or CSV file, as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kgmodels.errors import BadInput
from tasks.readers.compressed import MAX_LINE_CHARACTERS, decode_lines, open_unpacked, plain_name
from tasks.readers.formula_guard import unguard_formula

SAMPLE_LINES = 50
CSV_SEPARATORS = (",", ";", "|")
# A separator other than the expected one must part at least this share of the first lines.
CONVINCING = 0.6
QUOTED = re.compile(r'"(?:[^"]|"")*"')
# Files joined with `cat` keep their byte order marks.
BYTE_ORDER_MARK = "\ufeff"

csv.field_size_limit(MAX_LINE_CHARACTERS)


def read_rows(path: Path, fewest: int, separator: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells). Cells are stripped, trailing empty ones removed, and empty rows skipped.

    Unless it is given, the separator is the one that parts the first lines into at least `fewest` cells.
    """
    with open_unpacked(path) as (stream, _):
        lines: Iterator[str] = (line.removeprefix(BYTE_ORDER_MARK) for line in decode_lines(path, stream))
        sample = list(itertools.islice(lines, SAMPLE_LINES))
        if sample and (hint := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
            separator, sample[0] = hint[1], "\n"
        filled = [line for line in sample if line.strip()]
        separator = separator or _separator(path, filled, fewest)
        lines = itertools.chain(sample, lines)
        rows = _tab_rows(lines, filled) if separator == "\t" else _csv_rows(path, lines, separator)
        for number, row in rows:
            cells = list(map(str.strip, row))
            if "'" in "".join(cells):
                cells = [unguard_formula(cell).strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells


def _separator(path: Path, sample: list[str], fewest: int) -> str:
    expected = "," if plain_name(path).suffix == ".csv" else "\t"
    if not sample:
        return expected
    tabbed = sum(line.strip().count("\t") + 1 >= fewest for line in sample) / len(sample)
    if tabbed >= CONVINCING or (tabbed and expected == "\t"):
        return "\t"
    widths = {
        separator: [len(row) for row in csv.reader(sample, delimiter=separator)]
        for separator in CSV_SEPARATORS
    }
    # The share of rows that are wide enough; then whether they are all alike.
    fits = {
        separator: (sum(width >= fewest for width in found) / len(found), len(set(found)) == 1)
        for separator, found in widths.items()
    }
    best = [separator for separator in CSV_SEPARATORS if fits[separator] == max(fits.values())]
    if fits[best[0]][0] < CONVINCING:
        return expected
    if len(best) > 1:
        raise BadInput(
            f"{path}, line 1: both '{best[0]}' and '{best[1]}' could be the separator. Add a header, or a "
            f"first line such as sep={best[1]}"
        )
    return best[0]


def _tab_rows(lines: Iterable[str], sample: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Quotes are plain text, except where a writer has clearly added them."""
    cells = [cell.strip() for line in sample for cell in line.split("\t") if cell.strip()]
    all_quoted = all(QUOTED.fullmatch(cell) or cell.lstrip("-").isdigit() for cell in cells)
    all_quoted &= any(map(QUOTED.fullmatch, cells))

    def unquoted(cell: str) -> str:
        cell = cell.strip()
        if QUOTED.fullmatch(cell) and (all_quoted or '""' in cell):
            return cell[1:-1].replace('""', '"')
        return cell

    for number, line in enumerate(lines, start=1):
        row = line.split("\t")
        yield number, list(map(unquoted, row)) if '"' in line else row


def _csv_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, or an unclosed quote would silently swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{path}, line {number}: broken CSV ({error}). Put a cell that holds quotes or '{separator}' in "
            "quotes, and double the quotes inside it."
        ) from error
