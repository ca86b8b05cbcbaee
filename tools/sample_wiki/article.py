"""Turns one row of a fact table into wikitext."""

import random
import re

from .names import Linker, Names, link
from .phrasings import BACKLINKS, LITERALS, PHRASINGS, SECTIONS, WRITER_LANGUAGE
from .tables import PERSON_TYPES, Row, values

_NOUNS = {"filmmaker": "film director", "element": "chemical element", "university": "centre of learning"}
_CATEGORIES = {"country": "Countries", "city": "Cities", "company": "Companies", "university": "Universities"}
_NOTES = (
    "<ref>Model-written; not checked against a source.</ref>",
    '<ref name="note">See [[Project:About]] for how this page was made.</ref>',
    "{{citation needed}}",
    "<!-- Keep this in step with the infobox. -->",
)


def capitalise(sentence: str) -> str:
    """Upper-cases the first letter a reader sees, which may follow quotes or a link's target."""
    return re.sub(r"^('*(?:\[\[(?:[^|\]]*\|)?)?)(\w)", lambda m: m[1] + m[2].upper(), sentence)


def _listed(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


class Article:
    def __init__(self, kind: str, row: Row, names: Names) -> None:
        self.kind, self.row, self.names, self.title = kind, row, names, row["title"]
        # Seeded by title, so that editing one row leaves unrelated articles as they are.
        self.rng = random.Random(self.title)
        self.linker = Linker(names, self.rng)
        self.name = names.shown(self.title)
        self.literals = {key: row[key] for key in ("died", "year", "number", "symbol") if row.get(key)}
        if row.get("born"):
            self.literals = {"born": row["born"][:4], **self.literals}
        if row.get("km"):
            self.literals["km"] = f"{{{{convert|{row['km']}|km|mi}}}}"

    def wikitext(self) -> str:
        blocks = [self._infobox()]
        for heading, fields in SECTIONS[self.kind].items():
            sentences = self._facts(fields)
            if not heading:
                blocks.append(" ".join([self._lead(), *sentences, *self._literal_sentences()]))
            elif sentences:
                blocks.append(f"== {heading} ==\n{self._picture(heading)}{' '.join(sentences)}")
        if sentences := self._backlinks():
            blocks.append("== Connections ==\n" + " ".join(sentences))
        blocks += self._works_table()
        if any("<ref" in block for block in blocks):
            blocks.append("== Notes ==\n{{reflist}}")
        blocks.append(f"[[Category:{_CATEGORIES.get(self.kind, self.kind.capitalize() + 's')}]]")
        return "\n\n".join(blocks)

    def _nationality(self) -> str:
        country = self.row.get("nationality")
        return link(country, self.names.facts.adjectives[country]) if country else ""

    def _infobox(self) -> str:
        cells = {"name": capitalise(self.name)}
        if len(date := self.row.get("born", "").split("-")) == 3:
            cells["birth_date"] = "{{birth date|" + "|".join(date) + "}}"
        labels = {"born": "birth_date", "died": "death_date", "km": "length"}
        for key, value in self.literals.items():
            cells.setdefault(labels.get(key, key), value)
        if nationality := self._nationality():
            cells["nationality"] = nationality
        for fields in SECTIONS[self.kind].values():
            cells |= {field: self._cell(values(self.row, field)) for field in fields if field in self.row}
        return "\n".join(
            [f"{{{{Infobox {self.kind}", *(f"| {k} = {v}".rstrip() for k, v in cells.items()), "}}"]
        )

    def _cell(self, titles: list[str]) -> str:
        links = [self.linker.in_infobox(title) for title in titles]
        if len(links) < 2:
            return f"{{{{nowrap|{links[0]}}}}}" if links and self.rng.random() < 0.05 else "".join(links)
        plainlist = "{{plainlist|\n" + "".join(f"* {item}\n" for item in links) + "}}"
        return self.rng.choice(
            [plainlist, "{{ubl|" + "|".join(links) + "}}", "<br />".join(links), ", ".join(links)]
        )

    def _lead(self) -> str:
        subject = self.names.phrase(self.title, f"'''{self.name}'''")
        noun = self.row.get("kind") or _NOUNS.get(self.kind, self.kind)
        verb = "is"
        if self.kind in PERSON_TYPES:
            born, died = self.literals.get("born"), self.literals["died"]
            subject += f" ({born}–{died})" if born else f" (died {died})"
            verb = "was"
        elif native := self.row.get("native_name"):
            subject += " ({{lang|" + native.replace(":", "|") + "}})"
        elif self.kind == "element":
            noun += f" with the symbol {self.row['symbol']}"
        elif self.kind == "novel" and self.rng.random() < 0.4:
            return f"{subject} is one of the [[novel]]s of the {self.row['year'][:3]}0s."
        first_word = self.names.facts.adjectives.get(self.row.get("nationality", ""), noun)
        article = "an" if first_word[0] in "aeioAEIO" else "a"
        return capitalise(" ".join(filter(None, [subject, verb, article, self._nationality(), noun])) + ".")

    def _subject(self) -> str:
        if self.kind in PERSON_TYPES and self.rng.random() < 0.5:
            return self.row.get("surname") or self.name.split()[-1]
        return self.names.phrase(self.title, self.name)

    def _sentence(self, templates: tuple[str, ...], titles: list[str]) -> str:
        known = {"s", "v", *self.literals}
        template = self.rng.choice([t for t in templates if known.issuperset(re.findall(r"{(\w+)}", t))])
        value = _listed([self.linker.in_prose(title) for title in titles]) if titles else ""
        note = self.rng.choice(_NOTES) if self.rng.random() < 0.06 else ""
        return capitalise(template.format(s=self._subject(), v=value, **self.literals)) + note

    def _facts(self, fields: tuple[str, ...]) -> list[str]:
        stated = [field for field in fields if self.row.get(field)]
        # Lives stay mostly in order; the rest are shuffled so that position does not give the relation away.
        if "birth_place" not in stated or self.rng.random() < 0.25:
            self.rng.shuffle(stated)
        return [self._sentence(self._templates(field), values(self.row, field)) for field in stated]

    def _templates(self, field: str) -> tuple[str, ...]:
        return WRITER_LANGUAGE if (self.kind, field) == ("writer", "language") else PHRASINGS[field]

    def _literal_sentences(self) -> list[str]:
        return [
            self._sentence(templates, [])
            for (kind, column), templates in LITERALS.items()
            if kind == self.kind and self.row[column]
        ]

    def _backlinks(self) -> list[str]:
        found = [
            (templates, heads[:3])
            for (kind, field), templates in BACKLINKS.items()
            if (heads := [r["title"] for r in self.names.facts.rows[kind] if self.title in values(r, field)])
        ]
        self.rng.shuffle(found)
        return [self._sentence(templates, heads) for templates, heads in found]

    def _picture(self, heading: str) -> str:
        if heading not in ("Geography", "Course") or self.rng.random() > 0.3:
            return ""
        caption = f"A map of {self.names.phrase(self.title, self.name)}"
        return f"[[File:{self.name} map.svg|thumb|{caption}]]\n"

    def _works_table(self) -> list[str]:
        works = sorted(self.names.facts.works_by(self.title), key=lambda work: work["year"])
        if len(works) < 3:
            return []
        rows = "".join(f"|-\n| {work['year']} || ''{self.names.shown(work['title'])}''\n" for work in works)
        return [f'== Selected works ==\n{{| class="wikitable"\n! Year !! Title\n{rows}|}}']
