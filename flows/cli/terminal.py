"""Keeps the control characters in users' names, ids and file names from acting on the terminal."""

import re
import sys
from typing import Any, TextIO

from rich.console import ConsoleRenderable, RenderHook
from rich.text import Text

from tasks.core.progress import console

# C0 but for tab and line feed; DEL and C1; Unicode's line separators and bidirectional overrides; and the
# surrogates that stand for a file name's undecodable bytes.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# How tqdm, which draws the Hugging Face Hub's download bars, starts a write that redraws one.
REDRAW = re.compile(r"\r|(\x1b\[A)+\Z")


def printable(text: str) -> str:
    r"""Spell out the control characters as Python does: `\x1b`, `\u202e`."""
    return CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def printable_json(text: str) -> str:
    """Write the control characters that JSON allows raw as its escapes, which decode to the same value."""
    return CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


class _EscapingStream:
    """A text stream that escapes what is written to it."""

    def __init__(self, stream: TextIO, allows_redraws: bool) -> None:
        # Rich writes its styles to this attribute's stream, so text for Rich must be escaped beforehand.
        self.rich_proxied_file = stream
        self._allows_redraws = allows_redraws

    def write(self, text: str) -> int:
        kept = redraw.end() if self._allows_redraws and (redraw := REDRAW.match(text)) else 0
        self.rich_proxied_file.write(text[:kept] + printable(text[kept:]))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rich_proxied_file, name)


class _EscapingHook(RenderHook):
    def process_renderables(self, renderables: list[ConsoleRenderable]) -> list[ConsoleRenderable]:
        return [
            Text(printable(item.plain), end=item.end)
            if isinstance(item, Text) and CONTROLS.search(item.plain)
            else item
            for item in renderables
        ]


def protect_terminal() -> None:
    """Escape all that this process prints from now on: results, warnings, errors and tracebacks."""
    console.file = sys.stderr
    console.push_render_hook(_EscapingHook())
    sys.stdout = _EscapingStream(sys.stdout, allows_redraws=False)
    sys.stderr = _EscapingStream(sys.stderr, allows_redraws=True)
