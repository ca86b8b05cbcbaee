"""Writes pages as a MediaWiki export (schema 0.11)."""

import bz2
import hashlib
import string
from collections.abc import Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

PAGES_PER_STREAM = 100
NAMESPACES = {"Talk": 1, "User": 2, "Project": 4, "File": 6, "Template": 10, "Help": 12, "Category": 14}
_NAMESPACE_TAGS = "\n".join(
    f'      <namespace key="{key}" case="first-letter">{name}</namespace>' for name, key in NAMESPACES.items()
)
HEADER = f"""\
<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo>
    <sitename>kgloom sample wiki (model-written)</sitename>
    <dbname>samplewiki</dbname>
    <base>https://wiki.example/wiki/Main_Page</base>
    <generator>tools.sample_wiki</generator>
    <case>first-letter</case>
    <namespaces>
      <namespace key="0" case="first-letter" />
{_NAMESPACE_TAGS}
    </namespaces>
  </siteinfo>
"""
FOOTER = "</mediawiki>\n"


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    redirect: str = ""


def _sha1_base36(data: bytes) -> str:
    number = int(hashlib.sha1(data, usedforsecurity=False).hexdigest(), 16)
    digits = string.digits + string.ascii_lowercase
    return "".join(digits[number // 36**place % 36] for place in reversed(range(31)))


def _page_xml(page: Page, page_id: int) -> str:
    prefix, colon, _ = page.title.partition(":")
    redirect = f"    <redirect title={quoteattr(page.redirect)} />\n" if page.redirect else ""
    data = page.text.encode()
    return f"""\
  <page>
    <title>{escape(page.title)}</title>
    <ns>{NAMESPACES.get(prefix, 0) if colon else 0}</ns>
    <id>{page_id}</id>
{redirect}    <revision>
      <id>{page_id}</id>
      <timestamp>2024-01-01T00:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <origin>{page_id}</origin>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="{len(data)}" xml:space="preserve">{escape(page.text)}</text>
      <sha1>{_sha1_base36(data)}</sha1>
    </revision>
  </page>
"""


def streams(pages: Sequence[Page]) -> list[bytes]:
    """The export, cut where Wikimedia cuts a multistream dump: header, page batches, footer."""
    xml = [_page_xml(page, page_id) for page_id, page in enumerate(pages, 1)]
    batches = ["".join(xml[i : i + PAGES_PER_STREAM]) for i in range(0, len(xml), PAGES_PER_STREAM)]
    return [part.encode() for part in (HEADER, *batches, FOOTER)]


def multistream(pages: Sequence[Page]) -> bytes:
    return b"".join(bz2.compress(stream) for stream in streams(pages))
