"""Finds the spans of a document that match an alias, and the senses of each."""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tasks.link.candidates.alias_table import (
    ALIAS_TABLE_FOLDER,
    CACHED_LOOKUPS,
    STOP_WORDS,
    AliasTable,
    Entry,
)
from tasks.link.candidates.folding import find_folded, fold, normalize
from tasks.link.candidates.senses import OwnCounts, Senses, senses_of
from tasks.link.candidates.spelling import INITIALS
from tasks.link.candidates.surface_forms import WORD, is_number_or_date
from tasks.link.documents import Document
from tasks.link.matching import Hashes, Span, outermost

# "The world" is no more a name than "world" is.
ARTICLE_AND_NOUN = re.compile(r"(?:[Tt]he|[Aa]n?) [a-z]+")
CAPITALS_BEFORE = re.compile(r"\b[^\W\d_a-z]{2,}\W{1,2}\Z")
CAPITALS_AFTER = re.compile(r"\W{1,2}[^\W\d_a-z]{2,}\b")
# A wording that annotated documents link more rarely than this is not scored, which saves most of the work.
MIN_LINK_PROBABILITY = 0.01
NOT_COUNTED = OwnCounts()


class Match(NamedTuple):
    """A span that may be a mention."""

    start: int
    stop: int
    wording: str
    """Normalised, and in the alias's case if the text around it is all in capitals."""
    senses: Senses
    in_capitals: bool


def find_keys(documents: Sequence[Document], known: Hashes) -> list[list[Span]]:
    """Return each document's spans whose folded key is known. In articles, a line is a paragraph."""
    texts = [document.text for document in documents]
    return find_folded(texts, known, [document.subject is None for document in documents])


def counted_wordings(text: str, spans: Sequence[Span]) -> set[tuple[str, str]]:
    """Return the key and the wording of what a document adds to the counts: the spans inside no other."""
    return {_key_and_wording(text[start:stop]) for start, stop in outermost(spans)}


@lru_cache(CACHED_LOOKUPS)
def _key_and_wording(text: str) -> tuple[str, str]:
    return fold(text), normalize(text)


class CandidateFinder:
    """Turns the spans of `find_keys` into matches. A training document's own counts are left out."""

    def __init__(self, table: AliasTable, annotated_share: float) -> None:
        """`annotated_share` is the share of training documents whose links the scorer learns from."""
        self.table, self._annotated_share = table, annotated_share
        self._senses = lru_cache(CACHED_LOOKUPS)(self._find_senses)
        self._is_linkable = lru_cache(CACHED_LOOKUPS)(self._may_be_name)

    def matches(self, document: Document, spans: Sequence[Span]) -> list[Match]:
        """Return the document's matches: by start, the longest first."""
        text, matches = document.text, []
        own = _OwnLinks(document, spans) if document.split == "train" else None
        for span in spans:
            key, core = _key_and_wording(text[span[0] : span[1]])
            if not self._is_linkable(core):
                continue
            entry = self.table.entry(key)
            for start, stop, wording in with_affixes(text, span, core, entry):
                if in_capitals := wording.isupper() and _is_in_capitals(text, start, stop):
                    wording = _true_case(wording, entry)
                    if not self._is_linkable(wording):
                        continue
                if senses := self._senses(key, wording, own.under(key, entry) if own else NOT_COUNTED):
                    matches.append(Match(start, stop, wording, senses, in_capitals))
        return sorted(matches, key=lambda match: (match.start, -match.stop))

    def _may_be_name(self, wording: str) -> bool:
        if len(wording) < 2 or ARTICLE_AND_NOUN.fullmatch(wording):
            return False
        words = WORD.findall(wording)
        # "US" and "The Who" are names.
        has_capitals = any(map(str.isupper, wording[1:]))
        return has_capitals or not words or not self.table.stop_words.issuperset(map(str.lower, words))

    def _find_senses(self, key: str, wording: str, own: OwnCounts) -> Senses | None:
        found = senses_of(wording, self.table.entry(key), own)
        # Some wikis link years. Elsewhere a number is a value, and names nothing.
        if is_number_or_date(wording) and not (self._annotated_share and found.linked_documents):
            return None
        link_probability = (found.linked_documents + 0.5) / (found.documents * self._annotated_share + 1)
        return found if found.senses and link_probability >= MIN_LINK_PROBABILITY else None


def open_finder(folder: Path, annotated_share: float) -> CandidateFinder:
    """Return a finder whose caches last from shard to shard. Each thread of a worker gets its own."""
    written = (folder / ALIAS_TABLE_FOLDER / STOP_WORDS).stat().st_mtime_ns
    return _finder(folder, annotated_share, written, threading.get_ident())


@lru_cache(maxsize=4)
def _finder(folder: Path, annotated_share: float, written: int, thread: int) -> CandidateFinder:
    return CandidateFinder(AliasTable(folder), annotated_share)


class _OwnLinks:
    """What a training document has added to the alias table."""

    def __init__(self, document: Document, spans: Sequence[Span]) -> None:
        self._id = document.id
        self._wordings: dict[str, tuple[str, ...]] = {}
        for key, wording in sorted(counted_wordings(document.text, spans)):
            self._wordings[key] = (*self._wordings.get(key, ()), wording)
        self._anchors: dict[str, dict[tuple[str, str], int]] = {}
        for mention in document.mentions:
            anchor = document.text[mention.start : mention.stop].strip(" "), mention.entity
            counts = self._anchors.setdefault(_key_and_wording(anchor[0])[0], {})
            counts[anchor] = counts.get(anchor, 0) + 1

    def under(self, key: str, entry: Entry) -> OwnCounts:
        anchors = tuple(sorted(self._anchors[key].items())) if key in self._anchors else ()
        return OwnCounts(
            self._wordings.get(key, ()), anchors, self._id if self._id in entry.only_documents else None
        )


def with_affixes(text: str, span: Span, wording: str, entry: Entry) -> Iterator[tuple[int, int, str]]:
    """Yield a span with its wording, and again with any punctuation around it that belongs to the name."""
    start, stop = span
    affixes = entry.affixes
    if "." in wording and ("", ".") not in affixes and INITIALS.fullmatch(wording + "."):
        affixes = [*affixes, ("", ".")]
    for before, after in affixes:
        first, last, whole = start - len(before), stop + len(after), before + wording + after
        if first < 0 or normalize(text[first:last]) != whole:
            continue
        # The full stop after "FC" ends the sentence, although the alias is "F.C.".
        if (
            after != "."
            or "." in wording[-3:]
            or any(alias.text.endswith(whole[-3:]) for alias in entry.aliases)
        ):
            yield first, last, whole
    yield start, stop, wording


def _is_in_capitals(text: str, start: int, stop: int) -> bool:
    """Return whether a span in capitals is part of a headline, and so no abbreviation."""
    return bool(
        " " in text[start:stop]
        or CAPITALS_AFTER.match(text, stop)
        or CAPITALS_BEFORE.search(text, max(start - 20, 0), start)
    )


def _true_case(wording: str, entry: Entry) -> str:
    """Return the wording in the case in which the corpus, or else the alias table, most often has it."""
    cased = [
        one for one in (*entry.documents, *(alias.text for alias in entry.aliases)) if one.upper() == wording
    ]
    return max(cased, key=lambda one: (one != wording, entry.documents.get(one, 0)), default=wording)
