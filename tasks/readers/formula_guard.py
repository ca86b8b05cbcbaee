"""The apostrophe that keeps a spreadsheet from running a CSV or TSV cell as a formula, and its removal."""

import re

# Apostrophes count too, so that text which starts like a guarded cell survives the round trip.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")


def guard_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula. Numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard_formula(text: str) -> str:
    """Undo `guard_formula`. `delimited.read_rows` does this to every cell, so its callers must not."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
