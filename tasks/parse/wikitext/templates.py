"""The second pass: templates become their text or a gap, and infoboxes are set aside."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from tasks.parse.wikitext import template_names
from tasks.parse.wikitext.arguments import Arguments, split_arguments
from tasks.parse.wikitext.characters import CHILD, GAP, HOLE, INVISIBLE
from tasks.parse.wikitext.elements import end_of
from tasks.parse.wikitext.page import Page
from tasks.parse.wikitext.renderers import CONSTANTS, Renderer, find_renderer
from tasks.parse.wikitext.site import TEMPLATE, Site

MAX_DEPTH = 40
UNKNOWN_TEMPLATE = "unknown inline template: "

_BRACES = re.compile(r"\{\{(?:\{[^{}]*\}\}\})?|\}\}")
_NAME = re.compile(r"[^|{}]{0,255}")

_Kind = Literal["constant", "text", "silent", "pronunciation", "infobox", "disambiguation", "unknown"]


@dataclass(slots=True)
class _Call:
    start: int
    stop: int
    children: list["_Call"]


class Expander:
    """Replaces the templates of one page, and collects its infoboxes."""

    def __init__(self, text: str, page: Page) -> None:
        self.infoboxes: list[tuple[str, dict[str, str]]] = []
        """Each one's name, and its fields as wikitext without templates."""
        self.is_disambiguation = "__DISAMBIG__" in text
        self._text, self._page = text, page

    def expand(self) -> str:
        """Return the page's wikitext without templates."""
        text = self._text
        pieces = []
        position = 0
        for call in self._outermost_calls():
            if call.start < position:
                position = max(position, call.stop)
                continue
            pieces.append(text[position : call.start])
            if call.stop:
                pieces.append(self._render(call, 1, in_infobox=False))
                position = call.stop
            else:
                self._page.count("unclosed template")
                position = end_of(text, "\n", call.start)
        pieces.append(text[position:])
        return "".join(pieces)

    def _outermost_calls(self) -> list[_Call]:
        """Return the calls in order. An unclosed one has no `stop`, and its children follow it."""
        root = _Call(0, 0, [])
        open_calls = [root]
        for braces in _BRACES.finditer(self._text):
            start, stop = braces.span()
            if braces[0] == "{{":
                open_calls.append(_Call(start, 0, []))
            elif stop - start > 2:
                open_calls[-1].children.append(_Call(start, stop, []))
            elif len(open_calls) > 1:
                call = open_calls.pop()
                call.stop = stop
                open_calls[-1].children.append(call)
        for unclosed in open_calls[1:]:
            root.children += [unclosed, *unclosed.children]
        return root.children

    def _render(self, call: _Call, depth: int, in_infobox: bool) -> str:
        written = _NAME.match(self._text, call.start + 2)
        assert written is not None
        kind, name, renderer = _classify(written[0], self._page.site)
        if kind == "silent":
            return GAP
        if kind == "constant":
            return CONSTANTS[name]
        if kind == "pronunciation":
            return HOLE
        if kind == "disambiguation":
            self.is_disambiguation = True
            return GAP
        if depth > MAX_DEPTH or (not name and call.children):
            self._page.count("template nested too deeply" if name else "template without a name")
            return HOLE
        if kind == "infobox":
            # Listed before its arguments are read, so that it precedes the infoboxes nested in it.
            fields: dict[str, str] = {}
            self.infoboxes.append((name, fields))
            fields.update(self._arguments(call, name, written[0], depth, in_infobox=True).named)
            return GAP if in_infobox else "\n\n"
        if renderer:
            return renderer(self._arguments(call, name, written[0], depth, in_infobox)) or GAP
        if in_infobox:
            # Every wiki has list templates of its own, and their links are the facts.
            values = self._arguments(call, name, written[0], depth, in_infobox).positional
            return "\n".join(value for value in values if "[[" in value) or HOLE
        return self._page.hole(UNKNOWN_TEMPLATE + name[:60]) if name else HOLE

    def _arguments(self, call: _Call, name: str, written: str, depth: int, in_infobox: bool) -> Arguments:
        # A parser function's first argument follows a colon.
        is_function = written.lstrip().lower().startswith(f"{name}:")
        position = call.start + 3 + (written.index(":") if is_function else len(written))
        pieces, children = [], []
        for child in call.children:
            if child.start >= position:
                pieces.append(self._text[position : child.start])
                children.append(self._render(child, depth + 1, in_infobox))
            position = max(position, child.stop)
        pieces.append(self._text[position : call.stop - 2])
        return split_arguments(name, CHILD.join(pieces), iter(children), self._page.site.language)


@lru_cache(maxsize=1 << 14)
def _classify(written: str, site: Site) -> tuple[_Kind, str, Renderer | None]:
    name = " ".join(INVISIBLE.sub("", written).replace("_", " ").split()).lower()
    if site.namespace_of(name) == TEMPLATE or name.startswith(("subst:", "safesubst:")):
        name = name.partition(":")[2].strip()
    if infobox := template_names.infobox_name(name):
        return "infobox", infobox, None
    name = name.partition(":")[0]
    if name in CONSTANTS:
        return "constant", name, None
    if renderer := find_renderer(name):
        return "text", name, renderer
    if template_names.is_disambiguation(name, site.language):
        return "disambiguation", name, None
    if template_names.is_silent(name):
        return "silent", name, None
    return "pronunciation" if template_names.is_pronunciation(name) else "unknown", name, None
