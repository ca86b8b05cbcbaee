"""Chooses which alias matches are mentions, and of which entity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tasks.core.drops import Drops
from tasks.link.alias_table import CACHED_LOOKUPS, Alias, AliasTable
from tasks.link.disambiguation import Context, TrainingText, choose_candidate, mention_probability
from tasks.link.documents import Document, Mention
from tasks.link.matching import Span, find_spans
from tasks.link.surface_forms import (
    SurfaceForm,
    is_nationality,
    is_part_of_name,
    opens_sentence,
    surface_form_of,
)

ALIAS_TABLE_FOLDER = "lexicon"
STOP_WORDS = "stop_words.txt"
# From this score, a mention of the first round is context in the second.
CONFIDENT_SCORE = 0.7


class AliasMatch(NamedTuple):
    """A span whose text is in the alias table."""

    start: int
    stop: int
    text: str
    form: SurfaceForm
    opens_sentence: bool
    alias: Alias


class Linker:
    """Links the mentions in a document, in two rounds: the first finds the context for the second."""

    def __init__(self, folder: Path, facts: Mapping[str, Any]) -> None:
        """Open the link stage's folder. `facts` is its manifest's metadata."""
        self.alias_table = AliasTable(folder / ALIAS_TABLE_FOLDER)
        self.threshold: float = facts["threshold"]
        self.drops = Drops()
        self._training_text = TrainingText(**facts["training_text"])
        self._stop_words = frozenset(
            (folder / ALIAS_TABLE_FOLDER / STOP_WORDS).read_text(encoding="utf-8").split("\n")
        )
        self._form = lru_cache(CACHED_LOOKUPS)(partial(surface_form_of, stop_words=self._stop_words))

    def link_text(self, text: str) -> list[Mention]:
        """Return the mentions in a text that has no subject and no gold spans."""
        return self.link(Document("", text), find_spans([text], self.alias_table.hashes)[0])

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        """Return the mentions among `spans`. They overlap neither each other nor the gold spans."""
        matches = self._matches(document, spans)
        if not matches:
            return []
        context = self._context(document, matches)
        confident = self._choose(document, matches, context, max(CONFIDENT_SCORE, self.threshold), Drops())
        context = replace(context, entities=context.entities | {mention.entity for mention in confident})
        return self._choose(document, matches, context, self.threshold, self.drops)

    def _context(self, document: Document, matches: Sequence[AliasMatch]) -> Context:
        entities = {mention.entity for mention in document.mentions}
        texts = {document.text[mention.start : mention.stop] for mention in document.mentions}
        names = map(str.split, texts | {match.text for match in matches})
        parts = {words[-1] for words in names if len(words) > 1 and all(map(str.istitle, words))}
        if document.subject:
            entities.add(document.subject)
            parts.update(self.alias_table.name(document.subject).split())
        return Context(document.subject, entities, parts, document.split == "train")

    def _matches(self, document: Document, spans: Sequence[Span]) -> list[AliasMatch]:
        """Return the spans that could be mentions, the longest first."""
        blocked = bytearray(len(document.text))
        for start, stop in [*(mention[:2] for mention in document.mentions), *document.blocked]:
            blocked[start:stop] = b"\1" * (stop - start)
        matches = []
        for start, stop in spans:
            text = document.text[start:stop]
            form = self._form(text)
            if (
                form is SurfaceForm.NEVER
                or any(blocked[start:stop])
                or not (alias := self.alias_table.alias(text))
            ):
                continue
            if is_part_of_name(document.text, start, stop, self._stop_words):
                self.drops.add("alias match is part of a longer name", text)
            elif is_nationality(document.text, start, stop) and not _names_subject(alias, document):
                self.drops.add("alias match is a nationality used as an adjective", text)
            else:
                matches.append(
                    AliasMatch(start, stop, text, form, opens_sentence(document.text, start), alias)
                )
        return sorted(matches, key=lambda match: -len(match.text))

    def _choose(
        self,
        document: Document,
        matches: Sequence[AliasMatch],
        context: Context,
        threshold: float,
        drops: Drops,
    ) -> list[Mention]:
        scores: dict[tuple[str, bool], tuple[str, float]] = {}
        taken = bytearray(len(document.text))
        found = []
        for start, stop, text, form, opens, alias in matches:
            if any(taken[start:stop]):
                continue
            if (text, opens) not in scores:
                candidate, entity_probability = choose_candidate(alias, context, self.alias_table.neighbours)
                probability = mention_probability(
                    text, form, opens, alias, candidate, context, self._training_text
                )
                scores[text, opens] = candidate.entity, round(probability * entity_probability, 4)
            entity, score = scores[text, opens]
            if score >= threshold:
                found.append(Mention(start, stop, entity, "alias", score))
            else:
                drops.add("alias match too unsure to link", text)
            # A name that stays unlinked still hides the shorter names inside it. "the Alps" does not.
            if score >= threshold or (
                form in (SurfaceForm.NAME, SurfaceForm.CASELESS) and not text[0].islower()
            ):
                taken[start:stop] = b"\1" * (stop - start)
        return sorted(found)


def _names_subject(alias: Alias, document: Document) -> bool:
    return any(
        candidate.entity == document.subject and candidate.kind != "anchor" for candidate in alias.candidates
    )
