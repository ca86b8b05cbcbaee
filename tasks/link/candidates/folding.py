"""Finds names in a text whatever their case, accents and punctuation, with offsets into the original."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from tasks.link.matching import MAX_TOKENS, Hashes, JoinedTexts, Offsets, Span, group_spans, search

TYPOGRAPHY = {
    **dict.fromkeys("‘’‚‛ʼʻ′`´", "'"),
    **dict.fromkeys("“”„‟«»″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    # The soft hyphen, and characters of no width.
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", ""),
}
# Symbols such as + and # are kept, since they tell "C++" from "C".
PUNCTUATION = " '\"-_.,:;!?/()[]{}"
# Letters that Unicode does not decompose.
STROKED = str.maketrans("øØłŁđĐı", "oOlLdDi")
ACCENT = re.compile("[\u0300-\u036f]")
# A decimal point is spelt with another character, so that it is kept: "4.8 g" is not "48 g".
DECIMAL_POINT, KEPT_POINT = re.compile(r"\.(?<=\d\.)(?=\d)"), "\u066b"
WRAPPED_WORD = re.compile(r"(?<=\w)(?:-|\u00ad)\r?\n(?=[a-z])")


class _Translation(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._translate(chr(code)))


def _plain(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", TYPOGRAPHY.get(character, character))
    return "".join(" " if one.isspace() else TYPOGRAPHY.get(one, one) for one in decomposed)


def _bare(character: str) -> str:
    unaccented = ACCENT.sub("", _plain(character)).translate(STROKED)
    return "".join(one for one in unaccented if one not in PUNCTUATION)


def _folded(character: str) -> str:
    return ACCENT.sub("", _bare(character).casefold())


_PLAIN, _BARE, _FOLDED = _Translation(_plain), _Translation(_bare), _Translation(_folded)


def normalize(text: str) -> str:
    """Return the text in NFKC, with straight quotes, plain hyphens and single spaces."""
    if "\n" in text:
        text = WRAPPED_WORD.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_PLAIN))
    return " ".join(text.split())


def strip_marks(text: str) -> str:
    """Return the text without accents, spaces and punctuation."""
    return text.translate(_BARE)


def fold(text: str) -> str:
    """Return the key under which a name is looked up: no case, accents, spaces or punctuation."""
    return DECIMAL_POINT.sub(KEPT_POINT, text).translate(_FOLDED)


def find_folded(texts: Sequence[str], known: Hashes, across_lines: Sequence[bool]) -> list[list[Span]]:
    """Return each text's spans whose `fold` has a hash in the sorted `known`: by start, the longest first.

    A span is a run of whole words. It may hold one line break in the texts that `across_lines` marks.
    """
    if not len(known) or not texts:
        return [[] for _ in texts]
    pointed = [DECIMAL_POINT.sub(KEPT_POINT, text) for text in texts]
    original = JoinedTexts(pointed)
    folded = JoinedTexts(["".join(pointed).translate(_FOLDED)])
    lengths = original.map(lambda character: len(_FOLDED[ord(character)]))
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    starts, stops = original.tokens()
    is_word = offsets[stops] > offsets[starts]
    starts, stops = starts[is_word], stops[is_word]
    owners = np.searchsorted(original.bounds, starts, side="right") - 1
    lines = np.searchsorted(np.flatnonzero(original.codes == ord("\n")), starts)
    last_lines = lines + np.asarray(across_lines, np.int64)[owners]
    found: list[tuple[Offsets, Offsets]] = []
    for extra in range(MAX_TOKENS):
        count = max(len(starts) - extra, 0)
        first = np.flatnonzero((lines[extra:] <= last_lines[:count]) & (owners[extra:] == owners[:count]))
        hits = first[search(known, folded.hashes(offsets[starts[first]], offsets[stops[first + extra]]))]
        found.append((starts[hits], stops[hits + extra]))
    return group_spans(found, original.bounds)
