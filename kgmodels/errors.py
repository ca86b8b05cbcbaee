"""The one error that is the user's to mend."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """Bad input or settings. The message names the file, the cause and the mend; the exit status is 2."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    names = sorted(choices)
    close = difflib.get_close_matches(word, names, n=1)
    if not names:
        return "There is none to choose from."
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."
