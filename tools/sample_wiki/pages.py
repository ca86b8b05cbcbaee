"""Assembles every page of the sample wiki."""

import random

from .article import Article, capitalise
from .export import Page
from .names import Names
from .tables import Facts, Row, read, values

_OTHER_NAMESPACES = (
    Page("Project:About", "A language model wrote this wiki from memory. No person has checked it."),
    Page(
        "Talk:Georgia",
        "== Primary topic ==\nNeither [[Georgia (country)]] nor the state is the main meaning.",
    ),
    Page("Help:Links", "Write <nowiki>[[Paris]]</nowiki> to link to [[Paris]]."),
    Page("Template:Infobox city", '{| class="infobox"\n! {{{name}}}\n|-\n| Country || {{{country|}}}\n|}'),
    Page("Category:Cities", "Articles about cities, such as [[Vienna]] and [[Kyoto]]."),
)


def _topic(row: Row, names: Names) -> Page:
    """A short article with no infobox, and so no type."""
    subject = names.phrase(row["title"], f"'''{names.shown(row['title'])}'''")
    return Page(row["title"], capitalise(f"{subject} {row['text']}") + "\n\n{{stub}}")


def _disambiguation(row: Row, names: Names) -> Page:
    meanings = "".join(f"* [[{title}]]\n" for title in values(row, "meanings"))
    lead = f"'''{names.shown(row['title'])}''' may refer to:"
    return Page(row["title"], f"{lead}\n{meanings}\n{{{{disambiguation}}}}")


def build_pages() -> list[Page]:
    facts = Facts()
    names = Names(facts)
    pages = [
        Page(row["title"], Article(kind, row, names).wikitext())
        for kind, rows in facts.rows.items()
        for row in rows
    ]
    pages += [_topic(row, names) for row in read("topic")]
    pages += [_disambiguation(row, names) for row in read("disambiguation")]
    pages += [Page(row["title"], f"#REDIRECT [[{row['target']}]]", row["target"]) for row in read("redirect")]
    pages += _OTHER_NAMESPACES
    # Real dumps are not grouped by type, and a run on the first pages should still see every type.
    random.Random(0).shuffle(pages)
    return pages
