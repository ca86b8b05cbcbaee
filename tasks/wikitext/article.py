"""One page's wikitext becomes prose, links and infoboxes."""

import re
from typing import Any, NamedTuple

from tasks.drops import Drops
from tasks.wikitext.site import Site


class Field(NamedTuple):
    name: str
    value: str
    targets: list[str]


class Infobox(NamedTuple):
    name: str
    fields: list[Field]


class Article(NamedTuple):
    text: str
    lead: str
    links: list[Any]
    infoboxes: list[Infobox]
    is_disambiguation: bool


def redirect_target(text: str, marked: bool) -> str | None:
    match = re.match(r"\s*#REDIRECT\s*\[\[([^\]|]+)", text, re.IGNORECASE)
    return match[1] if match else None


def scan(text: str, title: str, site: Site, drops: Drops) -> Article:
    link = re.compile(r"\[\[([^\[\]|\n]*)(?:\|([^\[\]\n]*))?\]\]([a-z]*)")
    disambiguation = "{{disambig" in text.lower()
    text = re.sub(r"(?s)<!--.*?-->|<ref[^>]*/>|<ref.*?</ref>|'{2,}", "", text)
    boxes = []

    def template(match: re.Match[str]) -> str:
        name, *parts = re.split(r"\|(?![^\[\]]*\]\])", match[1])
        if name.strip().lower().startswith("infobox "):
            fields = [
                Field(
                    key.strip(),
                    link.sub(lambda m: m[2] or m[1], value).strip(),
                    [t for m in link.finditer(value) if (t := site.article_title(m[1]))],
                )
                for key, _, value in (part.partition("=") for part in parts)
                if value.strip()
            ]
            boxes.append(Infobox(name.strip().lower()[8:], fields))
        return ""

    for _ in range(5):
        text = re.sub(r"\{\{([^{}]*)\}\}", template, text)
    out, links = "", []
    for line in re.sub(r"<[^<>]*>", "", text).split("\n"):
        if not line[:1].isalnum() and (line[:2] != "[[" or site.is_hidden_link(line[2:])):
            continue
        out += "\n" if out else ""
        at = 0
        for match in link.finditer(line):
            out += line[at : match.start()]
            anchor = (match[2] or match[1]).strip() + match[3]
            if anchor and (target := site.article_title(match[1])):
                links.append((len(out), len(out) + len(anchor), target))
            out, at = out + anchor, match.end()
        out += line[at:].rstrip()
    return Article(out, out.partition("\n")[0], links, boxes, disambiguation)
