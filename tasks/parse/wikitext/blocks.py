"""The third pass: drops tables, pictures and closing sections, and cuts the rest into paragraphs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tasks.parse.wikitext.characters import BLANK, GAP, HOLE, LOSS
from tasks.parse.wikitext.names import CLOSING_SECTIONS
from tasks.parse.wikitext.page import Page

MAX_CAPTION_PARAGRAPHS = 5

_TABLE_EDGE = re.compile(rf"\n[ \t:{GAP}]*(?:<(?:center|div)[^<>\n]*> *)?(?:(\{{\|)|\|\}})")
_BRACKETS_OR_BREAK = re.compile(r"\[\[|\]\]|\n\n")
_BLOCK_TAG = re.compile(r"<(?ai:(li|dd|dt)|/?(?:blockquote|p|div|center|ul|ol|dl|poem|hr)|/li)\b[^<>]*>")
_SWITCH = re.compile(r"__[^\W\d_]+(?:_[^\W\d_]+){0,4}__")
_NO_WORDS = re.compile(rf"(?:[\s{GAP}{HOLE}]|{LOSS}\d+)*")
_HATNOTE = re.compile(rf":+ *''[^'].*''[.{BLANK}]*")
_BOLD_HEADING = re.compile(rf"'''[^']{{1,80}}(?<![.!?。])''':?[{BLANK}]*")


class Block(NamedTuple):
    """A paragraph or a list item, still as wikitext."""

    wikitext: str
    is_item: bool
    """Of a list, or indented."""


def strip_tables(text: str, page: Page) -> str:
    """Replace each table with a paragraph break."""
    if "{|" not in text:
        return text
    text = f"\n{text}"
    starts: list[int] = []
    tables: list[tuple[int, int]] = []
    for edge in _TABLE_EDGE.finditer(text):
        if edge[1]:
            starts.append(edge.start())
        elif starts:
            start = starts.pop()
            while tables and tables[-1][0] > start:
                tables.pop()
            tables.append((start, edge.end()))
    # An unclosed table loses its rows when the lines are read.
    page.drops.add("unclosed table", page.title, len(starts))
    edges = [0, *(edge for table in tables for edge in table), len(text)]
    return "\n\n".join(text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))


def strip_pictures(text: str, page: Page) -> str:
    """Replace each picture and its caption with a GAP."""
    pieces = []
    position = 0
    while opening := page.site.file_link.search(text, position):
        pieces.append(text[position : opening.start()])
        position = _after_picture(text, opening.end(), page)
    pieces.append(text[position:])
    return GAP.join(pieces)


def _after_picture(text: str, start: int, page: Page) -> int:
    """Return where a picture ends. Brackets are counted for a few paragraphs only, to stay linear."""
    depth = 1
    breaks = []
    for token in _BRACKETS_OR_BREAK.finditer(text, start):
        if token[0] == "\n\n":
            breaks.append(token.start())
            if len(breaks) == MAX_CAPTION_PARAGRAPHS:
                break
            continue
        depth += 1 if token[0] == "[[" else -1
        if not depth:
            # A third bracket closes an external link at the caption's end.
            return token.end() + text.startswith("]", token.end())
    page.count("unclosed link")
    return breaks[0] if breaks else len(text)


def split_blocks(text: str) -> Iterator[Block]:
    """Yield the paragraphs and list items, without headings, hatnotes and closing sections."""
    text = _BLOCK_TAG.sub(lambda tag: "\n*" if tag[1] else "\n\n", text)
    if "__" in text:
        text = _SWITCH.sub(lambda switch: switch[0] if switch[0] != switch[0].upper() else GAP, text)
    lines: list[str] = []
    skipped_level = 0
    for raw in text.split("\n"):
        line = raw.strip(BLANK)
        first = line[:1]
        if first == "=" and (heading := _heading(line)):
            level, title = heading
            if not skipped_level or level <= skipped_level:
                skipped_level = level if title in CLOSING_SECTIONS else 0
        elif skipped_level:
            continue
        elif _is_running_text(line) and (lines or raw[0] != " "):
            lines.append(raw)
            continue
        if lines:
            yield Block(" ".join(lines), is_item=False)
            lines = []
        if first and (first in "*#:;" or _is_running_text(line)) and not _HATNOTE.fullmatch(line):
            item = line.lstrip(f"*#:;{BLANK}")
            if not skipped_level and _is_running_text(item):
                yield Block(item, is_item=True)
    if lines:
        yield Block(" ".join(lines), is_item=False)


def _heading(line: str) -> tuple[int, str] | None:
    level = len(line) - len(line.lstrip("="))
    if level == 1 and not line.endswith("="):
        return None
    return level, line.strip(f"=':{BLANK}").lower()


def _is_running_text(line: str) -> bool:
    if not line or line[0].isalnum() or line[0] == "[":
        return bool(line)
    return not (
        line.startswith(("*", "#", ":", ";", "|", "!", "=", "{|", "----", "<t", "</t"))
        or _NO_WORDS.fullmatch(line)
        or _BOLD_HEADING.fullmatch(line)
    )
