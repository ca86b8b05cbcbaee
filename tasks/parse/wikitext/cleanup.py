"""Repairs the brackets and punctuation around what was removed. Other text is left as written."""

import re

from tasks.parse.wikitext.characters import ANCHOR, BLANK, CLOSE, GAP, HOLE, OPEN

_MARKS = GAP + HOLE
_FOOTNOTE = re.compile(rf"{GAP}(?<=[^ (（\[\"“,;:{_MARKS}]{GAP}){GAP}*+(?!{HOLE})")
_FOOTNOTE_AS_SPACE = re.compile(rf"{GAP}(?<=[a-z)][.,;]{GAP}){GAP}*+(?=[A-Z{OPEN}])")
_BRACKETS = re.compile(r"([(（])([^()（）]*+)([)）])")
_CLAUSE_END = re.compile(rf"([;,](?=[ {_MARKS}]|$)|[；，、])")
_LINK_MARKS = re.compile(rf"{OPEN}\d+{ANCHOR}|{CLOSE}")
_EMPTY_PAIR = re.compile(rf'\[{HOLE}\]|"{HOLE}"|“{HOLE}”|⟨{HOLE}⟩|/{HOLE}/|\[{GAP}\]')
_RUN = re.compile(rf"[{_MARKS}][ {_MARKS}]*")
_CLOSERS = ".,;:!?)）。，、；"
_NOT_PUNCTUATION = re.compile(r"\.[\w.]")


def clean_up(text: str) -> str:
    """Remove every GAP and HOLE from text that has single spaces."""
    # Most gaps are footnotes that follow a word or a full stop, and leave nothing to repair.
    text = _FOOTNOTE.sub("", _FOOTNOTE_AS_SPACE.sub(" ", text))
    if GAP not in text and HOLE not in text:
        return text
    text = _EMPTY_PAIR.sub(HOLE, text)
    for _ in range(2):
        text = _BRACKETS.sub(_repair_brackets, text)
    return _close_gaps(text)


def _repair_brackets(match: re.Match[str]) -> str:
    opening, content, closing = match.groups()
    if GAP not in content and HOLE not in content:
        return match[0]
    parts = _CLAUSE_END.split(content)
    kept = [
        clause + separator
        for clause, separator in zip(parts[::2], [*parts[1::2], ""], strict=True)
        if _says_something(clause)
    ]
    content = "".join(kept).strip(f"{BLANK}{HOLE},;:，；、")
    return f"{opening}{content}{closing}" if content else HOLE


def _says_something(clause: str) -> bool:
    """Return False for an empty clause, or a label of nothing: `Greek: HOLE`, `pronounced HOLE`."""
    clause = _LINK_MARKS.sub("", clause).strip(f"{BLANK}.-–—/")
    words = clause.replace(HOLE, " ").replace(GAP, " ").split()
    if not words:
        return False
    if not clause.endswith(HOLE):
        return f"${HOLE}" not in clause
    is_label = words[-1].endswith((":", "："))
    return not is_label and (len(words) > 6 or any(word[0].isdigit() for word in words))


def _close_gaps(text: str) -> str:
    first, *rest = _RUN.split(text)
    pieces = [first]
    for run, after in zip(_RUN.findall(text), rest, strict=True):
        before = pieces.pop()
        if after[:1] and after[0] in _CLOSERS and not _NOT_PUNCTUATION.match(after):
            before = before.rstrip(" ")
            if not before and not pieces:
                after = after.lstrip(f"{_CLOSERS} ")
            elif before.endswith((",", ";", ":")):
                before = before[:-1]
            elif before.endswith(".") and after[0] == ".":
                after = after[1:]
        elif " " in run and not before.endswith((" ", "(")):
            before += " "
        pieces.extend(filter(None, (before, after)))
        if not pieces:
            pieces.append("")
    return "".join(pieces).strip()
