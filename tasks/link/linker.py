"""Chooses which alias matches are mentions, and of which entity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tasks.core.drops import Drops
from tasks.link.alias_table import CACHED_LOOKUPS, Alias, AliasTable
from tasks.link.disambiguation import Context, Corpus, choose_sense, mention_belief
from tasks.link.documents import Document, Mention
from tasks.link.matching import Span, find_spans
from tasks.link.surface_forms import Shape, is_nationality, is_part_of_name, opens_sentence, shape_of

LEXICON = "lexicon"
STOP_WORDS = "stop_words.txt"
# From this score, a mention of the first round is context in the second.
SURE_SCORE = 0.7


class Candidate(NamedTuple):
    start: int
    stop: int
    text: str
    shape: Shape
    opens_sentence: bool
    alias: Alias


class Linker:
    def __init__(self, folder: Path, facts: Mapping[str, Any]) -> None:
        """Opens the link stage's folder, given the facts of its manifest."""
        self.lexicon = AliasTable(folder / LEXICON)
        self.threshold: float = facts["threshold"]
        self.drops = Drops()
        self._corpus = Corpus(**facts["training_text"])
        self._stop_words = frozenset((folder / LEXICON / STOP_WORDS).read_text(encoding="utf-8").split("\n"))
        self._shape = lru_cache(CACHED_LOOKUPS)(partial(shape_of, stop_words=self._stop_words))

    def link_text(self, text: str) -> list[Mention]:
        return self.link(Document("", text), find_spans([text], self.lexicon.hashes)[0])

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        """The mentions among `spans` that overlap neither each other nor what the document marks."""
        candidates = self._candidates(document, spans)
        if not candidates:
            return []
        context = self._context(document, candidates)
        sure = self._choose(document, candidates, context, max(SURE_SCORE, self.threshold), Drops())
        context = replace(context, entities=context.entities | {mention.entity for mention in sure})
        return self._choose(document, candidates, context, self.threshold, self.drops)

    def _context(self, document: Document, candidates: Sequence[Candidate]) -> Context:
        entities = {mention.entity for mention in document.mentions}
        texts = {document.text[mention.start : mention.stop] for mention in document.mentions}
        names = map(str.split, texts | {candidate.text for candidate in candidates})
        parts = {words[-1] for words in names if len(words) > 1 and all(map(str.istitle, words))}
        if document.subject:
            entities.add(document.subject)
            parts.update(self.lexicon.name(document.subject).split())
        return Context(document.subject, entities, parts, document.split == "train")

    def _candidates(self, document: Document, spans: Sequence[Span]) -> list[Candidate]:
        """The longest first."""
        marked = bytearray(len(document.text))
        for start, stop in [*(mention[:2] for mention in document.mentions), *document.closed]:
            marked[start:stop] = b"\1" * (stop - start)
        candidates = []
        for start, stop in spans:
            text = document.text[start:stop]
            shape = self._shape(text)
            if shape is Shape.NEVER or any(marked[start:stop]) or not (alias := self.lexicon.alias(text)):
                continue
            if is_part_of_name(document.text, start, stop, self._stop_words):
                self.drops.add("alias match is part of a longer name", text)
            elif is_nationality(document.text, start, stop) and not _names_subject(alias, document):
                self.drops.add("alias match is a nationality used as an adjective", text)
            else:
                candidates.append(
                    Candidate(start, stop, text, shape, opens_sentence(document.text, start), alias)
                )
        return sorted(candidates, key=lambda candidate: -len(candidate.text))

    def _choose(
        self,
        document: Document,
        candidates: Sequence[Candidate],
        context: Context,
        threshold: float,
        drops: Drops,
    ) -> list[Mention]:
        scores: dict[tuple[str, bool], tuple[str, float]] = {}
        taken = bytearray(len(document.text))
        found = []
        for start, stop, text, shape, opens, alias in candidates:
            if any(taken[start:stop]):
                continue
            if (text, opens) not in scores:
                sense, share = choose_sense(alias, context, self.lexicon.neighbours)
                belief = mention_belief(text, shape, opens, alias, sense, context, self._corpus)
                scores[text, opens] = sense.entity, round(belief * share, 4)
            entity, score = scores[text, opens]
            if score >= threshold:
                found.append(Mention(start, stop, entity, "alias", score))
            else:
                drops.add("alias match too unsure to link", text)
            # A name that stays unlinked still hides the shorter names inside it. "the Alps" does not.
            if score >= threshold or (shape in (Shape.NAME, Shape.CASELESS) and not text[0].islower()):
                taken[start:stop] = b"\1" * (stop - start)
        return sorted(found)


def _names_subject(alias: Alias, document: Document) -> bool:
    return any(sense.entity == document.subject and sense.kind != "anchor" for sense in alias.senses)
