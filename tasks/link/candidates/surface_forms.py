"""Judges from a span's spelling, and from the words beside it, whether it is a whole name."""

import re

from tasks.link.matching import UNSPACED

WORD = re.compile(r"\w+")
# Small words that join the parts of one name, as in "Bank of England" and "Ludwig van Beethoven".
JOINER = r"(?:[ \xa0-]| & | (?:of the|of|de la|de|del|della|di|da|du|von|van|van der|der|upon|bin|ibn) )"
WORD_BEFORE = re.compile(rf"(?<!\w)(?:(\w+){JOINER}|(\w|St|Mt|Ft)\. )\Z")
JOINED_BEFORE = re.compile(rf"(?<!\w)(\w+){JOINER}\Z")
WORD_AFTER = re.compile(rf"{JOINER}(\w+)")
NUMBER_AFTER = re.compile(r"[ -]\d{1,3}(?![\d,.]\d|\d)")
NATIONALITY = re.compile(
    r"[A-Z]\w+(?:ish|[ie]an|can|ese)|Arab|Czech|Dutch|French|German|Greek|Swiss|Thai|Welsh"
)
NEXT_WORD = re.compile(r"[ -](\w+)")
NOT_NOUNS = frozenset("and are as at by for from had has in is of on or to was were with".split())  # noqa: SIM905
MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
NUMBER_OR_DATE = re.compile(
    r"[-+]?\d[\d.,]*|\d{1,3}(?: \d{3})+|\d{4}-\d\d-\d\d|\d\d?[-/]\d\d?[-/]\d{2,4}"
    rf"|(?=.*\d)(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?{MONTH}(?: \d\d?(?:st|nd|rd|th)?)?(?:,? \d{{4}})?"
)
LOOKBEHIND_CHARACTERS = 40
HONORIFICS = frozenset(
    "Admiral Captain Colonel Dr General Governor Judge Major Mr Mrs President Professor Senator Sir".split()  # noqa: SIM905
)


def is_number_or_date(wording: str) -> bool:
    """Return whether the wording is a bare number or a date. An ISBN or "4.8 g" is neither."""
    return bool(NUMBER_OR_DATE.fullmatch(wording))


def opens_sentence(text: str, start: int) -> bool:
    """Return whether the span at `start` is the first word of a sentence, where a capital means little."""
    before = text[max(start - 6, 0) : start].rstrip(" \"'“”‘’«»([")
    return not before or before[-1] in ".!?:\n"


def is_part_of_name(text: str, start: int, stop: int, stop_words: frozenset[str]) -> bool:
    """Return whether the name or word goes on beyond the span, as with "York" in "New York Giants"."""
    if UNSPACED.match(text[start]):
        return _is_katakana(text[start - 1 : start], text[start]) or _is_katakana(
            text[stop - 1], text[stop : stop + 1]
        )
    if text[start:stop].islower():
        return not {"-", "–"}.isdisjoint(text[start - 1 : start] + text[stop : stop + 1])
    if (after := WORD_AFTER.match(text, stop)) and after[1][0].isupper():
        return True
    if NUMBER_AFTER.match(text, stop):
        return True
    window = max(start - LOOKBEHIND_CHARACTERS, 0)
    # The leftmost match is the one with a joining word, if there is one.
    before = WORD_BEFORE.search(text, window, start)
    if before and not before[0][0].isupper():
        before = JOINED_BEFORE.search(text, before.start() + 1, start)
    if not before or not before[0][0].isupper() or before[0].strip() in HONORIFICS:
        return False
    return not (before[1] and before[1].lower() in stop_words and opens_sentence(text, before.start()))


def is_nationality(text: str, start: int, stop: int) -> bool:
    """Return whether the span is a nationality used as an adjective, as in "a French company"."""
    if not NATIONALITY.fullmatch(text, start, stop) or not (after := NEXT_WORD.match(text, stop)):
        return False
    return after[1] not in NOT_NOUNS and not after[1].endswith("ed")


def _is_katakana(*characters: str) -> bool:
    return all("\u30a0" <= character <= "\u30ff" for character in characters)
