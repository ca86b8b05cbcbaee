"""Finds where known strings occur, by hashing every short run of words at once.

The strings stay in one sorted, memory-mapped array of hashes, so a worker's memory does not grow with them.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MAX_TOKENS = 14
# Thai and Lao, Tibetan, Myanmar, Khmer, kana, Han, and Hangul, whose particles are written onto the word.
UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
SPACE, LETTER, MARK, SINGLE = range(4)
# Odd, so that it has an inverse modulo 2**64.
BASE = 0x9E3779B97F4A7C15

Hashes = NDArray[np.uint64]
Offsets = NDArray[np.int64]
Span = tuple[int, int]


class JoinedTexts:
    """Texts laid end to end, with running sums from which any span's polynomial hash follows."""

    def __init__(self, texts: Sequence[str]) -> None:
        joined = "\n".join(texts) + "\n"
        self.codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        self.bounds = np.cumsum([0, *(len(text) + 1 for text in texts)])

    @cached_property
    def _sums_and_inverses(self) -> tuple[Hashes, Hashes]:
        sums = np.zeros(len(self.codes) + 1, np.uint64)
        np.cumsum(self.codes * _powers(BASE, len(self.codes)), out=sums[1:])
        return sums, _powers(pow(BASE, -1, 1 << 64), len(self.codes))

    def hashes(self, starts: Offsets, stops: Offsets) -> Hashes:
        """Return the hash of each span."""
        sums, inverses = self._sums_and_inverses
        return (sums[stops] - sums[starts]) * inverses[starts]

    def map(self, function: Callable[[str], int]) -> NDArray[np.uint8]:
        """Return a small number for every character. `function` is called once for each distinct one."""
        counts = np.bincount(self.codes)
        by_code = np.zeros(len(counts), np.uint8)
        present = np.flatnonzero(counts)
        by_code[present] = [function(chr(code)) for code in present]
        return by_code[self.codes]

    def tokens(self) -> tuple[Offsets, Offsets]:
        """Return the starts and stops of words, punctuation marks and the characters of unspaced scripts."""
        kinds = self.map(_kind)
        before = np.roll(kinds, 1)
        continues = ((kinds == LETTER) & np.isin(before, (LETTER, MARK))) | (
            (kinds == MARK) & (before != SPACE)
        )
        visible = kinds != SPACE
        return np.flatnonzero(visible & ~continues), np.flatnonzero(visible & ~np.roll(continues, -1)) + 1


def _powers(base: int, count: int) -> Hashes:
    return np.cumprod(np.full(count, base, np.uint64), dtype=np.uint64)


def _kind(character: str) -> int:
    if character.isspace():
        return SPACE
    if unicodedata.category(character).startswith("M") and not UNSPACED.match(character):
        return MARK
    return LETTER if character.isalnum() and not UNSPACED.match(character) else SINGLE


def hash_text(text: str) -> np.uint64:
    """Return the hash that `hash_texts` gives, far faster for a single text."""
    hashed = 0
    for character in reversed(text):
        hashed = (hashed * BASE + ord(character)) & 0xFFFFFFFFFFFFFFFF
    return np.uint64(hashed)


def hash_texts(texts: Sequence[str]) -> Hashes:
    """Return each text's polynomial hash."""
    joined = JoinedTexts(texts)
    return joined.hashes(joined.bounds[:-1], joined.bounds[1:] - 1)


def find_spans(texts: Sequence[str], known: Hashes) -> list[list[Span]]:
    """Return each text's spans whose hash is among the sorted `known`: by start, the longest first."""
    if not len(known):
        return [[] for _ in texts]
    joined = JoinedTexts(texts)
    starts, stops = joined.tokens()
    paragraphs = np.searchsorted(np.flatnonzero(joined.codes == ord("\n")), starts)
    found = []
    for extra in range(MAX_TOKENS):
        first = np.flatnonzero(paragraphs[: max(len(starts) - extra, 0)] == paragraphs[extra:])
        hits = first[search(known, joined.hashes(starts[first], stops[first + extra]))]
        found.append((starts[hits], stops[hits + extra]))
    return group_spans(found, joined.bounds)


def search(known: Hashes, hashes: Hashes) -> Offsets:
    """Return the positions of those `hashes` that are among the sorted `known`."""
    # Searching in order keeps the reads of a large array close together.
    order = np.argsort(hashes)
    hashes = hashes[order]
    return order[known.take(np.searchsorted(known, hashes), mode="clip") == hashes]


def group_spans(found: Sequence[tuple[Offsets, Offsets]], bounds: Offsets) -> list[list[Span]]:
    """Turn starts and stops in joined texts into each text's spans: by start, the longest first."""
    starts, stops = (np.concatenate(offsets) for offsets in zip(*found, strict=True))
    order = np.lexsort((-stops, starts))
    starts, stops = starts[order], stops[order]
    owners = np.searchsorted(bounds, starts, side="right") - 1
    shifts = bounds[owners]
    spans: list[list[Span]] = [[] for _ in bounds[1:]]
    for owner, start, stop in np.column_stack([owners, starts - shifts, stops - shifts]).tolist():
        spans[owner].append((start, stop))
    return spans


def outermost(spans: Sequence[Span]) -> list[Span]:
    """Return the spans that lie inside no other. They must be in the order of `find_spans`."""
    kept: list[Span] = []
    for span in spans:
        if not kept or span[1] > kept[-1][1]:
            kept.append(span)
    return kept
