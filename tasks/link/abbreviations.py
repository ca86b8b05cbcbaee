"""Finds the abbreviations that a text defines, as in "acute renal failure (ARF)".

The method is that of Schwartz and Hearst (2003): the short form's letters occur in order in the long form.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

BRACKETED = re.compile(r"\((\w[\w.+/-]{1,9})(?:\)|[,;] )")
CLAUSE_END = re.compile(r"[.;:!?] |\n")
LOOKBEHIND_CHARACTERS = 150


class Definition(NamedTuple):
    """An abbreviation, and the span of its long form."""

    abbreviation: str
    start: int
    stop: int


def find_definitions(text: str) -> Iterator[Definition]:
    """Yield each bracketed abbreviation that follows its long form."""
    for found in BRACKETED.finditer(text):
        short = found[1]
        if not any(map(str.isupper, short)):
            continue
        before = text[max(found.start() - LOOKBEHIND_CHARACTERS, 0) : found.start()]
        clause = CLAUSE_END.split(before)[-1]
        stop = found.start() - len(clause) + len(clause.rstrip())
        length = _long_form_length(short, clause.rstrip())
        words = len(text[stop - length : stop].split())
        if length > len(short) and words <= min(len(short) + 5, 2 * len(short)):
            yield Definition(short, stop - length, stop)


def _long_form_length(short: str, before: str) -> int:
    """Return the length of the shortest end of `before` that spells out `short`, or 0."""
    letters = [letter.lower() for letter in short if letter.isalnum()]
    for position in reversed(range(len(before))):
        is_in_word = position > 0 and before[position - 1].isalnum()
        # The first letter must start a word.
        if letters and before[position].lower() == letters[-1] and not (len(letters) == 1 and is_in_word):
            letters.pop()
            if not letters:
                return len(before) - position
    return 0
