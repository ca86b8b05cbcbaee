"""Chooses which alias matches are mentions, and of which entity.

A match's score is (how surely the string is a mention at all) × (how surely it means this entity).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tasks.drops import Drops
from tasks.link.documents import Document, Mention
from tasks.link.lexicon import CACHED_LOOKUPS, Alias, Lexicon
from tasks.link.matching import Span, find_spans
from tasks.link.names import Shape, is_part_of_name, opens_sentence, shape_of
from tasks.stage import Output

LEXICON = "lexicon"

# How surely a string is a mention before any training document has shown it.
SHAPE_BELIEF = {
    Shape.NAME: 1.0,
    Shape.WORD: 0.9,
    Shape.CASELESS: 0.7,
    Shape.PHRASE: 0.6,
    Shape.COMMON: 0.3,
}
# A sense's support beyond its anchors, in anchors.
KIND_SUPPORT = {"name": 1.0, "alias": 0.7, "short": 0.1, "surname": 0.02, "anchor": -0.7}
# The support kept back for an entity that the table lacks.
UNKNOWN_SUPPORT = 0.3
# What multiplies a sense's support when its entity is in the document, and for each neighbour that is.
PRESENT_FACTOR = 5.0
NEIGHBOUR_FACTOR = 1.0
# From this score, a mention found without context counts as context for the others.
SURE_SCORE = 0.6


class Candidate(NamedTuple):
    start: int
    stop: int
    text: str
    alias: Alias
    shape: Shape


@dataclass(frozen=True)
class Context:
    subject: str | None
    entities: Collection[str]
    counted: bool
    """Whether the document is itself among those that the alias table counts."""


@dataclass
class Linker:
    folder: Path
    threshold: float
    link_rate: float
    """How often this corpus links a name that it holds; 0 where it has no links."""
    stop_words: frozenset[str]
    drops: Drops = field(default_factory=Drops)

    def __post_init__(self) -> None:
        self.lexicon = Lexicon(self.folder / LEXICON)
        self._shape = lru_cache(CACHED_LOOKUPS)(lambda text: shape_of(text, self.stop_words))

    @classmethod
    def open(cls, link: Output) -> "Linker":
        return cls.from_facts(link.path, link.manifest.facts)

    @classmethod
    def from_facts(cls, folder: Path, facts: dict[str, Any]) -> "Linker":
        stop_words = (folder / LEXICON / "stop_words.txt").read_text(encoding="utf-8").split("\n")
        return cls(folder, facts["threshold"], facts["link_rate"], frozenset(stop_words))

    def link_text(self, text: str) -> list[Mention]:
        return self.link(Document("", text), find_spans([text], self.lexicon.hashes)[0])

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        """The mentions among `spans` that overlap neither each other nor what the document marks."""
        candidates = self._candidates(document, spans)
        entities = {mention.entity for mention in document.mentions}
        if document.subject:
            entities.add(document.subject)
        context = Context(document.subject, entities, document.split == "train")
        entities |= {
            mention.entity
            for mention in self._score_all(document.text, candidates, context)
            if mention.score >= SURE_SCORE and len(document.text[mention.start : mention.stop]) > 3
        }

        taken = bytearray(len(document.text))
        found = []
        scored = zip(candidates, self._score_all(document.text, candidates, context), strict=True)
        for candidate, mention in sorted(scored, key=lambda pair: pair[0].start - pair[0].stop):
            start, stop = candidate.start, candidate.stop
            if any(taken[start:stop]):
                continue
            if mention.score >= self.threshold:
                found.append(mention)
            else:
                self.drops.add("alias match too unsure to link", candidate.text)
            # A name that stays unlinked still hides the shorter names inside it.
            if mention.score >= self.threshold or candidate.shape in (Shape.NAME, Shape.CASELESS):
                taken[start:stop] = b"\1" * (stop - start)
        return sorted(found)

    def _candidates(self, document: Document, spans: Sequence[Span]) -> list[Candidate]:
        marked = bytearray(len(document.text))
        for start, stop in [*(mention[:2] for mention in document.mentions), *document.closed]:
            marked[start:stop] = b"\1" * (stop - start)
        candidates = []
        for start, stop in spans:
            text = document.text[start:stop]
            shape = self._shape(text)
            if shape is Shape.NEVER or any(marked[start:stop]) or not (alias := self.lexicon.alias(text)):
                continue
            if is_part_of_name(document.text, start, stop, self.stop_words):
                self.drops.add("alias match is part of a longer name", text)
            else:
                candidates.append(Candidate(start, stop, text, alias, shape))
        return candidates

    def _score_all(self, text: str, candidates: Sequence[Candidate], context: Context) -> list[Mention]:
        scores: dict[tuple[str, bool], tuple[str, float]] = {}
        mentions = []
        for candidate in candidates:
            key = candidate.text, opens_sentence(text, candidate.start)
            if key not in scores:
                scores[key] = self._score(candidate, key[1], context)
            entity, score = scores[key]
            mentions.append(Mention(candidate.start, candidate.stop, entity, "alias", score))
        return mentions

    def _score(self, candidate: Candidate, opening: bool, context: Context) -> tuple[str, float]:
        alias, shape = candidate.alias, candidate.shape
        supports = self._supports(candidate, context)
        best = max(range(len(supports)), key=supports.__getitem__)
        sense = alias.senses[best]
        sense_belief = supports[best] / (sum(supports) + UNKNOWN_SUPPORT)

        others = max(alias.documents - context.counted, alias.linked_documents)
        belief = min(1.0, (alias.linked_documents + SHAPE_BELIEF[shape]) / (others * self.link_rate + 1))
        is_common_word = shape is not Shape.NAME and alias.lower_case_documents > alias.documents / 2
        if sense.entity == context.subject and sense.kind != "anchor":
            belief = 1.0
        elif is_common_word and (opening or not alias.linked_documents):
            belief *= SHAPE_BELIEF[Shape.COMMON]
        elif sense.entity in context.entities and sense.kind != "anchor" and not candidate.text.islower():
            belief = max(belief, 0.9)
        return sense.entity, round(belief * sense_belief, 4)

    def _supports(self, candidate: Candidate, context: Context) -> list[float]:
        senses = candidate.alias.senses
        plain = [sense.anchors + KIND_SUPPORT[sense.kind] for sense in senses]
        total = sum(plain) + UNKNOWN_SUPPORT
        supports = []
        for sense, support in zip(senses, plain, strict=True):
            if sense.entity == context.subject and sense.kind != "anchor":
                support += total * PRESENT_FACTOR**2
            elif sense.entity in context.entities:
                # An anchor may be any wording, so only a name is trusted to repeat its entity.
                support += PRESENT_FACTOR * (total if sense.kind != "anchor" else 0)
            elif len(senses) > 1:
                neighbours = self.lexicon.neighbours(sense.entity)
                support *= 1 + NEIGHBOUR_FACTOR * len(neighbours.intersection(context.entities))
            supports.append(support)
        return supports
