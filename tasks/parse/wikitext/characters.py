"""Character entities, and the control characters that one pass leaves as markers for the next."""

import html
import re
from html.entities import html5

OPEN, ANCHOR, CLOSE = "\x01", "\x07", "\x02"
"""A link is written as OPEN, the number of its target, ANCHOR, its text, CLOSE."""
GAP = "\x03"
"""Where something that is not part of the sentence stood: a footnote, a picture."""
HOLE = "\x04"
"""Where words of the sentence stood that cannot be given: a formula, an unknown template."""
CHILD = "\x05"
"""A nested template, while its parent is split into arguments."""
LOSS = "\x06"
"""Comes before a HOLE, with the number of the reason for it."""
BLANK = f" \t\n{GAP}"

INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")

_ENTITY = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "[]{}<>|='*!_"}
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")


def superscript(text: str) -> str:
    """Return a number in superscript digits, since 10<sup>3</sup> would otherwise read as 103."""
    plain = decode_entities(text).strip()
    return text if plain.strip("0123456789+-−") else plain.translate(_RAISED)


def escape(text: str) -> str:
    """Hide literal text from the later passes, as character entities."""
    return text.translate(_ESCAPES)


def decode_entities(text: str) -> str:
    """Replace HTML character entities with their characters, leaving out invisible ones."""
    return _ENTITY.sub(_decode, text) if "&" in text else text


def _decode(match: re.Match[str]) -> str:
    name = match[1]
    return INVISIBLE.sub("", html.unescape(match[0]) if name[0] == "#" else html5.get(f"{name};", match[0]))
