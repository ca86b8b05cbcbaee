"""What a format's reader returns, and the error that it raises."""

import re
import unicodedata
from typing import NamedTuple

# Separates the cells of a table's row. A space would run two names together.
CELL_SEPARATOR = "; "

_INVISIBLE = re.compile("[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


class Content(NamedTuple):
    """The text of a file, with one line break between paragraphs."""

    text: str
    title: str | None = None
    pages: tuple[tuple[int | None, int], ...] = ((None, 0),)
    """The number of each page that has text, if the format has pages, and the offset at which it begins."""
    scanned_pages: tuple[int, ...] = ()


class UnreadableFile(Exception):
    """A file gives no document. `reason` is counted in `drops`, and `detail` has the cause and the remedy."""

    def __init__(self, detail: str, reason: str = "unreadable file") -> None:
        super().__init__(detail)
        self.detail, self.reason = detail, reason


def over_limit(limit: str) -> UnreadableFile:
    """Return the error for a file that is too large."""
    return UnreadableFile(
        f"It is over the limit of {limit}. Split it into several files.", "file over a limit"
    )


def encrypted() -> UnreadableFile:
    """Return the error for a file that needs a password."""
    return UnreadableFile("It needs a password. Save a copy without one.", "encrypted file")


def normalise(text: str) -> str:
    """Return the text on one line, with single spaces, and without ligatures or invisible characters."""
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _INVISIBLE.sub("", text))
    return " ".join(text.split())
