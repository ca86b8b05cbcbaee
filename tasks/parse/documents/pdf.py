"""Reads the text layer of a PDF with PDFium, as lines with their positions."""

import ctypes
import math
import re
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from tasks.parse.documents.content import (
    CELL_SEPARATOR,
    Content,
    UnreadableFile,
    encrypted,
    normalise,
    over_limit,
)
from tasks.parse.documents.pdf_layout import LIST_MARKER, Line, join_pages
from tasks.parse.documents.pdf_margins import without_margins
from tasks.readers.compressed import MAX_LINE_CHARACTERS

MAX_PAGES = 10_000
# A scan may carry a stamp or a number as text.
MAX_STAMP_CHARACTERS = 80
# Words further apart than this many font sizes stand in different cells.
CELL_GAP = 2.0

# PDFium puts U+0002 for a hyphen that ends a line, and no line break after it.
_LINE = re.compile(r"[^\r\n\x02]+\x02?")
_DOT_LEADER = re.compile(r" ?(?:\. ?){5,}")
_WORD = re.compile(r"\S+")


def read_pdf(data: bytes) -> Content:
    """Return the paragraphs of a PDF, where each page begins, and which pages are scans."""
    try:
        with closing(pdfium.PdfDocument(data)) as document:
            pages, scanned = _read_pages(document)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise encrypted() from error
        raise UnreadableFile("It is damaged, or is not a PDF. Download or export it again.") from error
    if scanned and not any(lines for number, lines in enumerate(pages, start=1) if number not in scanned):
        raise UnreadableFile("It has pictures and no text. Run OCR on it.", "scanned file")
    text, starts = join_pages(without_margins(pages))
    return Content(text, None, tuple(starts), tuple(scanned))


def _read_pages(document: pdfium.PdfDocument) -> tuple[list[list[Line]], list[int]]:
    """Return the lines of each page, and the numbers of the pages that are scans."""
    if len(document) > MAX_PAGES:
        raise over_limit(f"{MAX_PAGES:,} pages")
    pages, scanned, characters = [], [], 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as layer:
            characters += layer.count_chars()
            if characters > MAX_LINE_CHARACTERS:
                raise over_limit(f"{MAX_LINE_CHARACTERS:,} characters")
            pages.append(list(_lines(layer)))
            if _is_scan(page, sum(len(line.text) for line in pages[-1])):
                scanned.append(index + 1)
    return pages, scanned


def _is_scan(page: pdfium.PdfPage, characters: int) -> bool:
    """Return whether the page has a picture and no text, or is mostly a picture and has only a stamp."""
    if characters > MAX_STAMP_CHARACTERS:
        return False
    bounds = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return area > (math.prod(page.get_size()) / 2 if characters else 0)


def _lines(layer: pdfium.PdfTextPage) -> Iterator[Line]:
    # One character for each of PDFium's indices, which `get_text_range` does not promise.
    codes = (raw.FPDFText_GetUnicode(layer.raw, index) for index in range(layer.count_chars()))
    text = "".join(chr(code) if code <= 0x10FFFF else " " for code in codes)
    for found in _LINE.finditer(text):
        words = list(_WORD.finditer(text, *found.span()))
        if words and (line := _line(layer, words)).text:
            yield line


def _size(layer: pdfium.PdfTextPage, index: int) -> float:
    """Return a character's font size on the page. Some writers set every font at 1, and scale it."""
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(layer.raw, index, matrix)
    return round(abs(raw.FPDFText_GetFontSize(layer.raw, index)) * math.hypot(matrix.c, matrix.d), 2) or 1.0


def _line(layer: pdfium.PdfTextPage, words: list[re.Match[str]]) -> Line:
    # A word of the median size is no footnote's mark, and no word of code in a smaller font.
    sizes = sorted((_size(layer, word.start()), word.start()) for word in words)
    size, typical = sizes[len(sizes) // 2]
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(layer.raw, typical, matrix)
    raw.FPDFText_GetCharOrigin(layer.raw, typical, x, y)
    # Positions are measured along and across the text, so that a rotated page reads like any other.
    angle = math.atan2(matrix.b, matrix.a)
    cos, sin = math.cos(angle), math.sin(angle)

    def edges(index: int) -> tuple[float, float]:
        left, bottom, right, top = layer.get_charbox(index, loose=True)
        return left * cos + bottom * sin, right * cos + top * sin

    spans = [(min(edges(word.start())), max(edges(word.end() - 1))) for word in words]
    text, is_row = words[0][0], False
    for word, (left, _), (_, right) in zip(words[1:], spans[1:], spans, strict=False):
        is_new_cell = left - right > CELL_GAP * size and not LIST_MARKER.fullmatch(f"{text} ")
        text += (CELL_SEPARATOR if is_new_cell else " ") + word[0]
        is_row |= is_new_cell
    # A character beyond the Basic Multilingual Plane may come as two surrogates.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    text = normalise(re.sub("[\x02\xad]$", "-", text))
    text, leaders = _DOT_LEADER.subn(CELL_SEPARATOR, text)
    left, right = min(span[0] for span in spans), max(span[1] for span in spans)
    return Line(text.strip(), left, right, y.value * cos - x.value * sin, size, is_row or bool(leaders))
