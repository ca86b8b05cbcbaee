"""Finds the names in a corpus that match no entity: candidates for new ones."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pyarrow as pa

from tasks.core.tables import table_of
from tasks.link.candidates.alias_table import AliasTable
from tasks.link.candidates.folding import fold, normalize
from tasks.link.candidates.surface_forms import MONTH, opens_sentence
from tasks.link.documents import Document, Mention
from tasks.link.matching import Span

if TYPE_CHECKING:
    from spacy.language import Language

EXAMPLES, EXAMPLE_CHARACTERS = 3, 300
NAME_COUNTS = pa.schema(
    {"name": pa.string(), "documents": pa.int64(), "count": pa.int64(), "examples": pa.list_(pa.string())}
)
CAPITAL = "[" + "".join(filter(str.isupper, map(chr, range(0x2000)))) + "]"
CAPITALISED = rf"{CAPITAL}\w*(?:[-'’](?!(?:s|d|m|t|ll|re|ve)\b)\w+)*"
NAME = re.compile(rf"(?<![\w'’-]){CAPITALISED}(?:[ \xa0](?:(?:of|de|del|di|da|du|van|von) )?{CAPITALISED})*")
CALENDAR = re.compile(rf"{MONTH}|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day")
NUMERIC_LABELS = frozenset({"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"})


@dataclass
class _Seen:
    documents: int = 0
    count: int = 0
    examples: list[str] = field(default_factory=list)


class UnknownNames:
    """Counts the unknown names in one shard, and keeps a few sentences for each."""

    def __init__(self, table: AliasTable, recognizer: "Language | None") -> None:
        """Without a trained `recognizer`, a name is a run of capitalised words."""
        self._table, self._recognizer = table, recognizer
        self._seen: dict[str, _Seen] = {}

    def add(self, document: Document, mentions: Sequence[Mention], sentences: Sequence[Span]) -> None:
        """Count the names that are not all inside the document's mentions."""
        text, covered, in_document = document.text, document.covered(mentions), set()
        for start, stop in self._names(text):
            if covered[start] and covered[stop - 1]:
                continue
            seen = self._seen.setdefault(name := normalize(text[start:stop]), _Seen())
            seen.count += 1
            if name not in in_document:
                in_document.add(name)
                seen.documents += 1
                if len(seen.examples) < EXAMPLES and sentences:
                    first, last = sentences[max(bisect_right(sentences, (start, len(text))) - 1, 0)]
                    first = max(first, start - EXAMPLE_CHARACTERS // 2)
                    seen.examples.append(text[first : min(last, first + EXAMPLE_CHARACTERS)])

    def table(self) -> pa.Table:
        """Return the counts of the names that are no alias."""
        rows = [
            (name, seen.documents, seen.count, seen.examples)
            for name, seen in sorted(self._seen.items())
            if not self._table.entry(fold(name)).aliases
        ]
        return table_of(rows, NAME_COUNTS)

    def _names(self, text: str) -> Iterator[Span]:
        if self._recognizer:
            names = self._recognizer(text).ents
            yield from ((one.start_char, one.end_char) for one in names if one.label_ not in NUMERIC_LABELS)
            return
        for found in NAME.finditer(text):
            name, (start, stop) = found[0], found.span()
            first, _, rest = name.partition(" ")
            if first.lower() in self._table.stop_words and not first.isupper():
                name, start = rest, stop - len(rest)
            # A capital at the start of a sentence does not make a name.
            elif not rest and name.istitle() and opens_sentence(text, start):
                continue
            if len(name) > 1 and name[0].isupper() and not CALENDAR.fullmatch(name):
                yield start, stop
