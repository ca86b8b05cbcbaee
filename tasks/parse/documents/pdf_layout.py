"""Joins the lines of a PDF into paragraphs. Distances are in font sizes, unless they are coordinates."""

import itertools
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# A gap of this many times the usual line spacing ends a paragraph.
PARAGRAPH_GAP = 1.25
SIZE_TOLERANCE = 0.08
MIN_INDENT = 0.8
MIN_COLUMN_WIDTH = 14
# How many lines to either side show where a column ends.
NEIGHBOURS = 4
# The share of a column's width that unjustified lines may leave empty.
RAGGED_SHARE = 0.2

# Word's bullets are in the Private Use Area.
_BULLET = re.compile(r"[•◦▪▫■□●○‣⁃∙·\uf000-\uf0ff]\s*")
LIST_MARKER = re.compile(rf"{_BULLET.pattern}|(?:[-–*]|\(?(?:\d{{1,2}}|[a-z])[.)]) ")
_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]]*$")
_UNSPACED_SCRIPT = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]")
_WORD = re.compile(r"\w+(?:-\w+)*")


class Line(NamedTuple):
    """A line of a page. Coordinates are in points, and grow rightwards and upwards."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_row: bool
    """Whether wide gaps divide it into cells."""


def line_spacing(pages: Sequence[Sequence[Line]]) -> float:
    """Return the usual distance between the lines of a paragraph."""
    pairs = [pair for page in pages for pair in itertools.pairwise(page) if 0.8 < _drop(*pair) < 3]
    # A line that begins in lower case most likely continues a paragraph.
    drops = [round(_drop(above, line), 1) for above, line in pairs if line.text[0].islower()]
    if drops:
        return statistics.mode(drops)
    return min((_drop(*pair) for pair in pairs), default=1.2)


def join_pages(pages: Sequence[Sequence[Line]]) -> tuple[str, list[tuple[int, int]]]:
    """Return the text, and the number and the offset of each page that has some."""
    spacing = line_spacing(pages)
    words = _whole_words([line for page in pages for line in page])
    pieces: list[str] = []
    starts: list[tuple[int, int]] = []
    length, last = 0, None
    for number, page in enumerate(pages, start=1):
        for index, line in enumerate(page):
            bullet = _BULLET.match(line.text)
            if not (text := line.text[bullet.end() :] if bullet else line.text):
                continue
            is_new_page = not starts or starts[-1][0] != number
            if last:
                if _ends_paragraph(*last, line, None if is_new_page else spacing):
                    ended = pieces[-1] + "\n"
                else:
                    ended = _continued(pieces[-1], text, words)
                length += len(ended) - len(pieces[-1])
                pieces[-1] = ended
            if is_new_page:
                starts.append((number, length))
            pieces.append(text)
            length += len(text)
            last = line, _column_end(line, page[max(index - NEIGHBOURS, 0) : index + NEIGHBOURS + 1])
    return "".join(pieces), starts


def _drop(above: Line, line: Line) -> float:
    return (above.baseline - line.baseline) / line.size


def _column_end(line: Line, neighbours: Sequence[Line]) -> float:
    ends = (other.right for other in neighbours if other.left < line.right and other.right > line.left)
    return max([line.left + MIN_COLUMN_WIDTH * line.size, *ends])


def _ends_paragraph(above: Line, column_end: float, line: Line, spacing: float | None) -> bool:
    """Return whether a paragraph ends between two lines. `spacing` is None between pages."""
    drop = _drop(above, line)
    if spacing and abs(drop) < 0.6 and line.left > above.left:
        # PDFium breaks a line at a superscript.
        return False
    if above.is_row or line.is_row or _BULLET.match(line.text):
        return True
    if abs(above.size - line.size) > SIZE_TOLERANCE * line.size:
        return True
    if spacing and drop > PARAGRAPH_GAP * spacing:
        return True
    is_item = bool(LIST_MARKER.match(line.text))
    # The room that would be left if the next word stood on the line above.
    next_word = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
    room = column_end - above.right - next_word
    if _SENTENCE_END.search(above.text) and (is_item or not line.text[0].islower()):
        is_indented = line.left - above.left > MIN_INDENT * line.size and not LIST_MARKER.match(above.text)
        return is_item or is_indented or not spacing or room > line.size
    if is_item and LIST_MARKER.match(above.text):
        return True
    is_continued = (line.text[0].islower() and not is_item) or above.text.endswith(("-", ","))
    return not is_continued and room > RAGGED_SHARE * (column_end - above.left)


def _whole_words(lines: Sequence[Line]) -> set[str]:
    """Return the document's words in lower case, without the halves of those that a line's end breaks."""
    text = re.sub(r"(?<!\S)\S+-\n\S+", " ", "\n".join(line.text for line in lines))
    return set(_WORD.findall(text.lower()))


def _continued(above: str, text: str, words: set[str]) -> str:
    """Return a line as it stands before the next of its paragraph: with a space, a hyphen or neither."""
    if _UNSPACED_SCRIPT.match(above[-1]) and _UNSPACED_SCRIPT.match(text):
        return above
    if not (above.endswith("-") and above[-2:-1].isalnum() and (after := _WORD.match(text))):
        return above + " "
    first, second = _WORD.findall(above)[-1].lower(), after[0].lower()
    if first + second in words:
        return above[:-1]
    is_compound = (
        f"{first}-{second}" in words
        or {first, second} <= words
        or not (first + second).isalpha()
        or text[0].isupper()
    )
    return above if is_compound else above[:-1]
