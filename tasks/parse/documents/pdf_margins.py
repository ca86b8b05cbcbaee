"""Removes the running headers, footers and page numbers of a PDF."""

import re
import statistics
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from tasks.parse.documents.pdf_layout import PARAGRAPH_GAP, SIZE_TOLERANCE, Line, line_spacing

MAX_MARGIN_LINES = 3
MIN_REPEATS = 3

_ROMAN_NUMBER = re.compile(r"(?=.)x{0,3}(ix|iv|v?i{0,3})")
_NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)")


def without_margins(pages: Sequence[Sequence[Line]]) -> list[list[Line]]:
    """Return the pages without the lines that stand apart at the top or bottom, and recur in that place."""
    sizes = [line.size for page in pages for line in page for _ in line.text.split()]
    if not sizes:
        return [[] for _ in pages]
    body_size, spacing = statistics.mode(sizes), line_spacing(pages)
    keys = [
        {line: set(_keys(line, number)) for line in _outer_lines(page, spacing) if _may_go(line, body_size)}
        for number, page in enumerate(pages, start=1)
    ]
    repeats = Counter(key for page in keys for key in set().union(*page.values()))
    enough = max(min(MIN_REPEATS, sum(map(bool, pages))), 2)

    def is_running(line: Line, number: int) -> bool:
        if not (found := keys[number - 1].get(line)):
            return False
        is_number = line.text == str(number) or _ROMAN_NUMBER.fullmatch(line.text)
        return bool(is_number) or any(repeats[key] >= enough for key in found)

    return [[line for line in page if not is_running(line, number)] for number, page in enumerate(pages, 1)]


def _outer_lines(page: Sequence[Line], spacing: float) -> Iterator[Line]:
    """Yield the first and the last few lines, where a gap parts them from the rest."""
    downwards = sorted(page, key=lambda line: -line.baseline)
    for lines in (downwards, downwards[::-1]):
        for count in range(1, min(MAX_MARGIN_LINES + 1, len(lines))):
            outer, inner = lines[count - 1], lines[count]
            if abs(outer.baseline - inner.baseline) > PARAGRAPH_GAP * spacing * min(outer.size, inner.size):
                yield from lines[:count]
                break


def _may_go(line: Line, body_size: float) -> bool:
    """Return whether the line is neither a heading nor a sentence of the body."""
    change = line.size / body_size - 1
    return change < -SIZE_TOLERANCE or (change < 3 * SIZE_TOLERANCE and not line.text.endswith("."))


def _keys(line: Line, page: int) -> Iterator[Hashable]:
    """Yield what a running line shares with those of other pages: its text, but for the page's number."""
    height, text = round(line.baseline), line.text
    yield height, text
    for number in _NUMBER.finditer(text):
        before, after, offset = text[: number.start()], text[number.end() :], int(number[0]) - page
        yield height, offset, before, after
        # Beside the page's number, a book names the chapter, which changes.
        if line.is_row and not (before and after):
            yield height, offset
