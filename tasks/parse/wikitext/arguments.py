"""Splits a template's body into its arguments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tasks.parse.wikitext.characters import CHILD, GAP

_BAR_OR_BRACKETS = re.compile(r"\||\[\[|\]\]")
_NAMED = re.compile(rf"([^=\[<{CHILD}]*)=")


class Arguments(NamedTuple):
    """The arguments of one template call, with nested templates already rendered."""

    template: str
    positional: list[str]
    named: dict[str, str]
    language: str

    def at(self, index: int) -> str:
        """Return the positional argument at `index`, or "" if there is none."""
        return self.positional[index] if -len(self.positional) <= index < len(self.positional) else ""

    def get(self, *names: str) -> str:
        """Return the first of these named arguments that is not empty."""
        return next((self.named[name] for name in names if self.named.get(name)), "")

    @property
    def given(self) -> list[str]:
        """The positional arguments that are not empty."""
        return [value for value in self.positional if value]


def split_arguments(template: str, body: str, children: Iterator[str], language: str) -> Arguments:
    """Split a template's body at its bars.

    `body` holds a CHILD for each nested template, so that their text cannot separate or name an argument.
    """
    positional: list[str] = []
    named: dict[str, str] = {}
    for part in _parts(body):
        match = _NAMED.match(part)
        value = part[match.end() :] if match else part
        if CHILD in value:
            first, *rest = value.split(CHILD)
            value = first + "".join(next(children) + piece for piece in rest)
        value = value.strip()
        if not match:
            positional.append(value)
            continue
        name = match[1].replace(GAP, "").strip()
        if len(name) == 1 and name in "123456789":
            positional.extend([""] * (int(name) - len(positional)))
            positional[int(name) - 1] = value
        else:
            named[name] = value
    return Arguments(template, positional, named, language)


def _parts(body: str) -> list[str]:
    if "[[" not in body:
        return body.split("|")
    parts = []
    start = depth = 0
    for token in _BAR_OR_BRACKETS.finditer(body):
        if token[0] != "|":
            depth = depth + 1 if token[0] == "[[" else max(depth - 1, 0)
        # A bar that begins a line ends an unclosed link, which would otherwise take all later fields.
        elif not depth or "\n" in body[max(token.start() - 2, 0) : token.start()]:
            parts.append(body[start : token.start()])
            start, depth = token.end(), 0
    parts.append(body[start:])
    return parts
