"""Reads an infobox's fields as plain text and link targets."""

import re
from typing import NamedTuple

from tasks.parse.wikitext.blocks import strip_pictures, strip_tables
from tasks.parse.wikitext.characters import BLANK, INVISIBLE
from tasks.parse.wikitext.inline import render
from tasks.parse.wikitext.page import Page

_ITEM_BREAK = re.compile(r"\n|</?(?ai:br|li|hr|p)\b[^<>]*>")


class Field(NamedTuple):
    """One field of an infobox, with the articles that it links to."""

    name: str
    value: str
    targets: list[str]


class Infobox(NamedTuple):
    """An infobox, named by the kind of thing that it describes."""

    name: str
    fields: list[Field]


def read_infobox(name: str, fields: dict[str, str], page: Page) -> Infobox:
    """Render an infobox's fields, leaving out the empty ones."""
    read = (_read_field(field, wikitext, page) for field, wikitext in fields.items() if field and wikitext)
    return Infobox(name, [field for field in read if field.value])


def _read_field(name: str, wikitext: str, page: Page) -> Field:
    """Render one field. The items of a list, and the lines of a value, are joined with commas."""
    pieces: list[str] = []
    targets: list[str] = []
    items = _ITEM_BREAK.split(strip_pictures(strip_tables(wikitext, page), page))
    for item in _with_whole_links(items):
        text, links = render(item.lstrip(f"*:;{BLANK}").removeprefix("# "), page)
        if text.strip(",;·-– "):
            if pieces:
                pieces.append(" " if pieces[-1][-1] in ",;:" or text[0] == "(" else ", ")
            pieces.append(text)
            targets.extend(target for _, _, target in links)
    return Field(INVISIBLE.sub("", name), "".join(pieces).strip(",; "), list(dict.fromkeys(targets)))


def _with_whole_links(items: list[str]) -> list[str]:
    """Join the items again where a break fell inside a link's label."""
    groups: list[list[str]] = []
    inside = False
    for item in items:
        if inside:
            groups[-1].append(item)
        else:
            groups.append([item])
        if "[[" in item or "]]" in item:
            inside = item.rfind("[[") > item.rfind("]]")
    return [" ".join(group) for group in groups]
