"""Reads the prose of an HTML page. Markdown and Word files are converted to HTML, and then read here."""

import itertools
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tasks.parse.documents.content import CELL_SEPARATOR, Content, UnreadableFile, normalise, over_limit

# The parser's time grows with the square of the depth.
MAX_DEPTH = 10_000

_BLOCK_NAMES = """
    address article aside blockquote caption center dd details div dl dt fieldset figcaption figure footer
    form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu ol p pre section summary table td th tr ul
"""
_BLOCKS = frozenset(_BLOCK_NAMES.split())
# The start and end tags of the elements that need both.
_PAIRED_TAG = re.compile(
    rb"<(/?)(?!(?:area|br|col|d[dt]|hr|img|input|li|link|meta|option|p|source|t[dhr]|wbr)\b)[a-z][^<>]*(?<!/)>",
    re.IGNORECASE,
)
_NOT_PROSE = """
    script, style, noscript, template, iframe, object, svg, canvas, audio, video, annotation, rt, rp, button,
    select, textarea, dialog, nav, [hidden], [aria-hidden=true], [style*="display:none"],
    [style*="display: none"], [role=navigation], [role=banner], [role=contentinfo], [role=search],
    pre:has(> code), .highlight pre, sup:has(> a[href^="#"]), a.headerlink, a.footnote-backref,
    a[href^="#footnote-ref-"], a[href^="#endnote-ref-"], .mw-editsection
"""
_BOILERPLATE_NAMES = "nav navbar navigation menu sidebar breadcrumb breadcrumbs toc footer cookie-banner"
# Within an article, a header, a footer or an aside is a part of it.
_BOILERPLATE = ", ".join(
    [
        ":is(header:not(:has(h1)), footer, aside):not(:is(article, main, section, blockquote) *)",
        *(f":is(div, ul, table, td):is(.{name}, #{name})" for name in _BOILERPLATE_NAMES.split()),
    ]
)
_BLANK_LINE = re.compile(r"\n\s*\n")


def read_html(data: bytes) -> Content:
    """Return the prose of a page, in the encoding that it declares, or else in UTF-8."""
    _check_depth(data)
    page = LexborHTMLParser(data, encoding=True)
    content = _content(page)
    # The parser puts U+FFFD for each byte that it cannot decode.
    if b"\0" in page.raw_html or ("\ufffd" in content.text and "\ufffd".encode() not in data):
        raise UnreadableFile("It is not in UTF-8, nor in an encoding that it declares. Save it as UTF-8.")
    return content


def read_markup(html: str) -> Content:
    """Return the prose of HTML that was made from another format."""
    _check_depth(data := html.encode())
    return _content(LexborHTMLParser(data))


def _check_depth(data: bytes) -> None:
    depth = 0
    for tag in _PAIRED_TAG.finditer(data):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > MAX_DEPTH:
            raise over_limit(f"{MAX_DEPTH:,} nested elements")


def _content(page: LexborHTMLParser) -> Content:
    if not (body := page.body):
        return Content("")
    # In reverse, so that a node goes before any that holds it.
    for node in reversed(body.css(_NOT_PROSE)):
        if node.tag != "body":
            node.decompose()
    # A site may name the wrapper of its whole page after the sidebar in it.
    length = len(body.text(strip=True))
    boilerplate = [
        node
        for node in body.css(_BOILERPLATE)
        if node.tag in ("header", "footer") or 2 * len(node.text(strip=True)) < length
    ]
    for node in reversed(boilerplate):
        node.decompose()
    mains = body.css(":is(main, [role=main])")
    root = mains[0] if len(mains) == 1 and mains[0].text(strip=True) else body
    heading = root.css_first("h1") or page.css_first("title")
    title = normalise(heading.text()) if heading else None
    return Content("\n".join(_paragraphs(root)), title)


def _paragraphs(root: LexborNode) -> list[str]:
    paragraphs: list[str] = []
    lines: list[list[str]] = [[]]
    # For each open row, where its cells begin among the paragraphs.
    rows: list[list[int]] = []
    preformatted = 0

    def end_paragraph() -> None:
        paragraphs.extend(_join_broken_lines(lines))
        lines[:] = [[]]

    for node, is_start in _walk(root):
        if node.is_text_node and is_start:
            text = node.text_content or ""
            first, *others = _BLANK_LINE.split(text) if preformatted else [text]
            lines[-1].append(first)
            for other in others:
                end_paragraph()
                lines[-1].append(other)
        elif node.tag == "br" and is_start:
            lines.append([])
        elif node.tag in _BLOCKS:
            end_paragraph()
            if node.tag == "pre":
                preformatted += 1 if is_start else -1
            elif node.tag in ("td", "th") and is_start and rows:
                rows[-1].append(len(paragraphs))
            elif node.tag == "tr" and is_start:
                rows.append([])
            elif node.tag == "tr":
                _join_cells(paragraphs, rows.pop())
    end_paragraph()
    return paragraphs


def _walk(root: LexborNode) -> Iterator[tuple[LexborNode, bool]]:
    """Yield each node at its start and at its end. Pages nest deeper than Python can recurse."""
    stack = [(root, True)]
    while stack:
        node, is_start = stack.pop()
        yield node, is_start
        if is_start:
            stack.append((node, False))
            stack.extend((child, True) for child in reversed(list(node.iter(include_text=True))))


def _join_broken_lines(lines: list[list[str]]) -> list[str]:
    """Return the paragraphs of a block. A <br> ends one, unless the text goes on in lower case."""
    paragraphs: list[list[str]] = []
    for line in filter(None, (normalise("".join(pieces)) for pieces in lines)):
        if paragraphs and line[0].islower():
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return list(map(" ".join, paragraphs))


def _join_cells(paragraphs: list[str], starts: list[int]) -> None:
    """Make one paragraph of a row. One whose cells hold running text lays out a page, and is left alone."""
    cells = [paragraphs[start:stop] for start, stop in itertools.pairwise([*starts, len(paragraphs)])]
    if any(cells) and not any(len(cell) > 1 and any(one.endswith(".") for one in cell) for cell in cells):
        paragraphs[starts[0] :] = [CELL_SEPARATOR.join(", ".join(cell) for cell in cells if cell)]
