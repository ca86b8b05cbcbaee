"""Turns one page's wikitext into prose, links and infoboxes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tasks.core.drops import Drops
from tasks.parse.wikitext.blocks import Block, split_blocks, strip_pictures, strip_tables
from tasks.parse.wikitext.characters import INVISIBLE
from tasks.parse.wikitext.elements import strip_elements
from tasks.parse.wikitext.infobox import Infobox, read_infobox
from tasks.parse.wikitext.inline import render
from tasks.parse.wikitext.page import Link, Page
from tasks.parse.wikitext.site import Site
from tasks.parse.wikitext.templates import Expander

SENTENCE_BYTES = 40
"""A list item that is shorter is a name or a phrase. Bytes weigh the denser scripts fairly."""

_REDIRECT = re.compile(r"\s*#(\w+)[ :]*\s*\[\[([^\[\]|\n]+)")
_SENTENCE_ENDS = tuple(".!?…。！？।۔؟։።")
_LETTER = re.compile(r"[^\W\d_]")


class Article(NamedTuple):
    """A page's plain text, with its first paragraph, links and infoboxes."""

    text: str
    lead: str
    links: list[Link]
    infoboxes: list[Infobox]
    is_disambiguation: bool


class _Paragraph(NamedTuple):
    text: str
    links: list[Link]


def redirect_target(wikitext: str, marked: bool) -> str | None:
    """Return the target of a redirect in wikitext. If the dump `marked` it as one, any keyword will do."""
    match = _REDIRECT.match(wikitext[:1000])
    return match[2] if match and (marked or match[1].upper() == "REDIRECT") else None


def scan(wikitext: str, title: str, site: Site, drops: Drops) -> Article:
    """Parse a page's wikitext, and count in `drops` what it loses."""
    page = Page(title, site, drops)
    expander = Expander(strip_elements(INVISIBLE.sub("", wikitext), page), page)
    text = expander.expand()
    if expander.is_disambiguation or title.endswith(" (disambiguation)"):
        return Article("", "", [], [], is_disambiguation=True)

    rendered = list(_render_blocks(split_blocks(strip_pictures(strip_tables(text, page), page)), page))
    prose = [paragraph for paragraph, is_item in rendered if not is_item]
    if prose:
        paragraphs = [one for one, is_item in rendered if not is_item or _is_sentence(one.text)]
    else:
        # The page is only a list.
        paragraphs = [item for item, _ in rendered if _is_long(item.text)] or [item for item, _ in rendered]
    links: list[Link] = []
    offset = 0
    for paragraph in paragraphs:
        links += [(start + offset, stop + offset, target) for start, stop, target in paragraph.links]
        offset += len(paragraph.text) + 1
    return Article(
        text="\n".join(paragraph.text for paragraph in paragraphs),
        lead=_lead([paragraph.text for paragraph in prose or paragraphs]),
        links=links,
        infoboxes=[read_infobox(name, fields, page) for name, fields in expander.infoboxes],
        is_disambiguation=False,
    )


def _render_blocks(blocks: Iterable[Block], page: Page) -> Iterable[tuple[_Paragraph, bool]]:
    for block in blocks:
        text, links = render(block.wikitext, page)
        if _LETTER.search(text):
            yield _Paragraph(text, links), block.is_item


def _ends_sentence(text: str) -> bool:
    return text.rstrip("\"'”’»)」").endswith(_SENTENCE_ENDS)


def _is_long(text: str) -> bool:
    return len(text.encode()) >= SENTENCE_BYTES


def _is_sentence(item: str) -> bool:
    return _ends_sentence(item) and _is_long(item)


def _lead(paragraphs: list[str]) -> str:
    """Return the first real paragraph, skipping stray labels and captions at the top."""
    real = (text for text in paragraphs[:3] if _ends_sentence(text) or _is_long(text))
    return next(real, paragraphs[0] if paragraphs else "")
