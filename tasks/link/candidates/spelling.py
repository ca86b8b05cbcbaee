"""Describes how a wording in the text differs from an alias with the same folded key."""

import re
from enum import IntEnum
from functools import lru_cache

from tasks.link.candidates.folding import fold, strip_marks

WORD = re.compile(r"[^\W_]+")
INITIALS = re.compile(r"(?:[A-Z]\.){2,}")
# Punctuation that parts one phrase from the next. A full stop after an initial or "St" does not.
BREAK = re.compile(r"[,;:!?()\[\]/]|(?<=[^\W\d]{4})\. | - ")
# Below this length, words that are joined or parted match by chance: "a do" and "ado".
MIN_RESPACED_CHARACTERS = 7


class Case(IntEnum):
    """How the wording's capitals differ from the alias's."""

    SAME = 0
    CAPITALISED = 1
    """Some words gain a capital, as at the start of a sentence."""
    UPPER = 2
    """It has more capitals in another way."""
    UNCAPITALISED = 3
    """Some words lose their first capital."""
    LOWER = 4
    """It has fewer capitals in another way: "aids" for "AIDS"."""


class Spelling(IntEnum):
    """How the wording differs from the alias, apart from its case."""

    SAME = 0
    MARKS = 1
    """In accents or punctuation."""
    SPACING = 2
    """In where its words end: "air base" for "airbase"."""
    BROKEN = 3
    """It runs over a comma, a bracket or the end of a sentence, and the alias does not."""


@lru_cache(1 << 14)
def compare(wording: str, alias: str) -> tuple[Case, Spelling] | None:
    """Return how two normalised texts differ, or None if their keys are equal only by chance."""
    if wording == alias or (alias.isupper() and INITIALS.fullmatch(wording) and wording[::2] == alias):
        return Case.SAME, Spelling.SAME
    words, alias_words = WORD.findall(wording), WORD.findall(alias)
    if wording.lower() == alias.lower():
        spelling = Spelling.SAME
    elif (wording.endswith("'s") and "'" not in alias) or wording.count('"') % 2 or _is_unbalanced(wording):
        return None
    elif len(BREAK.findall(wording)) > len(BREAK.findall(alias)):
        spelling = Spelling.BROKEN
    elif [*map(fold, words)] == [*map(fold, alias_words)] or (wording.isupper() and alias.isupper()):
        spelling = Spelling.MARKS
    elif len(fold(alias)) < MIN_RESPACED_CHARACTERS and not any(map(str.isdigit, alias)):
        return None
    else:
        spelling = Spelling.SPACING
    return _case(words, alias_words), spelling


def _is_unbalanced(wording: str) -> bool:
    return wording.count("(") != wording.count(")") or wording.find(")") < wording.find("(")


def _case(words: list[str], alias_words: list[str]) -> Case:
    letters, alias_letters = (strip_marks("".join(some)) for some in (words, alias_words))
    if letters == alias_letters:
        return Case.SAME
    gained = sum(map(str.isupper, letters)) - sum(map(str.isupper, alias_letters))
    inner, alias_inner = (
        sum(letter.isupper() for word in some for letter in word[1:]) for some in (words, alias_words)
    )
    if inner == alias_inner:
        return Case.CAPITALISED if gained > 0 else Case.UNCAPITALISED
    return Case.UPPER if gained > 0 else Case.LOWER
