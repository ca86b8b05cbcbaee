"""Deals the facts out to documents, and draws the part of them that the graph knows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from . import formats
from .prose import Writer
from .world import Fact, World, make_world

SEED = 12
KNOWN_SHARE = 0.65
PROFILES, BULLETINS, REVIEWED = 30, 20, 14
WRITERS = {
    ".md": formats.markdown,
    ".txt": formats.text,
    ".html": formats.html,
    ".pdf": formats.pdf,
    ".docx": formats.docx,
}

Paragraph = tuple[str, list[Fact]]
"""The id of a paragraph's topic, and the facts that it states."""


@dataclass(frozen=True)
class Sample:
    """The sample's files, and the facts to score an extractor against."""

    files: dict[str, bytes]
    """By path, under `documents/` and `graph/`."""
    stated_in: dict[str, set[Fact]]
    """The facts that each document states, by its path within `documents/`."""
    known: set[Fact]
    """The stated facts that the graph holds."""

    @property
    def stated(self) -> set[Fact]:
        """All the facts that some document states."""
        return set().union(*self.stated_in.values())

    def write(self, folder: Path) -> None:
        """Write `documents/` and `graph/` into the folder."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def build_sample(seed: int = SEED) -> Sample:
    """Return the sample. The default seed gives the bundled one."""
    random = Random(seed)
    world = make_world(random)
    files, stated_in = {}, {}
    for path, title, paragraphs in _outlines(world, random):
        writer = Writer(world, random)
        texts = [writer.paragraph(*paragraph) for paragraph in paragraphs]
        files[f"documents/{path}"] = WRITERS[Path(path).suffix](title, texts)
        stated_in[path] = {fact for _, facts in paragraphs for fact in facts}

    known = set()
    for relation in sorted({fact.relation for fact in world.facts}):
        facts = [fact for fact in world.facts if fact.relation == relation]
        known |= set(random.sample(facts, round(KNOWN_SHARE * len(facts))))
    entities = sorted(world.entities.values(), key=lambda entity: (entity.type, entity.id))
    files["graph/triples.csv"] = _csv("head,relation,tail", sorted(known))
    files["graph/entities.csv"] = _csv("id,name,type", ((one.id, one.name, one.type) for one in entities))
    files["graph/aliases.csv"] = _csv("id,alias", ((one.id, one.alias) for one in entities if one.alias))
    return Sample(files, stated_in, known)


def _outlines(world: World, random: Random) -> Iterator[tuple[str, str, list[Paragraph]]]:
    """Yield each document's path, title and paragraphs. Every fact is stated, and some more than once."""

    def about(company: str) -> Paragraph:
        facts = [
            fact
            for fact in world.facts
            if company == (fact.tail if fact.relation == "made_by" else fact.head)
        ]
        return company, random.sample(facts, len(facts))

    def repeated(company: str) -> Paragraph:
        return company, about(company)[1][:2]

    companies = random.sample(world.ids("company"), len(world.ids("company")))
    for company in companies[:PROFILES]:
        partners = [one for one in companies if world.are_related(one, company)]
        paragraphs = [about(company), *map(repeated, partners[:1])]
        yield f"companies/{company.lower().replace('_', '-')}.md", world.entities[company].name, paragraphs
    rest = companies[PROFILES:]
    for number, company in enumerate(rest[:BULLETINS], start=1):
        paragraphs = [about(company), repeated(random.choice(companies[:PROFILES]))]
        yield f"bulletins/bulletin-{number:02}.txt", f"Trade bulletin {number}", paragraphs
    rest = rest[BULLETINS:]
    yield "reports/trade-review.pdf", "Trade review", list(map(about, rest[:REVIEWED]))
    yield "reports/supplier-notes.docx", "Supplier notes", list(map(about, rest[REVIEWED:]))
    for island in world.ids("island"):
        paragraphs = [
            (town.head, [town, *[fact for fact in world.facts if fact.tail == town.head][:1]])
            for town in world.facts
            if town.tail == island
        ]
        yield f"islands/{island.lower()}.html", f"A guide to {island}", paragraphs


def _csv(header: str, rows: Iterable[Sequence[str]]) -> bytes:
    return "".join(f"{line}\n" for line in (header, *map(",".join, rows))).encode()
