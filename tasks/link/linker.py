"""Links a document: scores its candidates, keeps the best that do not overlap, and adds what follows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tasks.core.drops import Drops
from tasks.link.candidates.finder import Match, find_keys, open_finder
from tasks.link.coreference import abbreviations, repeats, short_names
from tasks.link.documents import Document, Mention
from tasks.link.scoring.context import DocumentContext
from tasks.link.scoring.examples import Candidates
from tasks.link.scoring.features import FeatureRows, Matrix
from tasks.link.scoring.scorer import Scorer

# The rows of features that are held at once come from about this much text.
BATCH_CHARACTERS = 100_000


class Linker:
    """Finds the mentions in documents. Each document's result depends on no other in the batch."""

    def __init__(self, folder: Path, facts: Mapping[str, Any]) -> None:
        """Open the link stage's folder. `facts` is its manifest's metadata."""
        self.threshold: float = facts["threshold"]
        self._finder = open_finder(folder, facts["annotated_share"])
        self.table = self._finder.table
        self._scorer = Scorer(folder, facts["supervision"])
        self._knows_subject = not facts["graph_from_infoboxes"]
        self._follows_links = facts["supervision"] == "links"

    def name(self, entity: str) -> str:
        """Return the entity's name, or its id if it is unknown."""
        return self.table.entity(entity).name

    def candidates(self, documents: Sequence[Document]) -> Iterator[tuple[list[Candidates], Matrix]]:
        """Yield the documents' candidates in batches, with a row of features for each sense."""
        for batch in _batches(documents):
            found, rows = [], FeatureRows(self.table.stop_words)
            for document, spans in zip(batch, find_keys(batch, self.table.hashes), strict=True):
                matches = self._finder.matches(document, spans)
                context = DocumentContext(self.table, document, matches, self._knows_subject)
                rows.add(document.text, matches, context)
                found.append(Candidates(document, matches, context))
            yield found, rows.matrix()

    def link(self, documents: Sequence[Document], drops: Drops) -> Iterator[list[Mention]]:
        """Yield each document's found mentions. They overlap neither each other nor its own links."""
        for found, rows in self.candidates(documents):
            probabilities = iter(self._scorer.probabilities(rows).round(4).tolist())
            for document, matches, _ in found:
                scored = []
                for start, stop, _, senses, _ in matches:
                    scores = [next(probabilities) for _ in senses.senses]
                    best = max(scores)
                    scored.append(
                        Mention(start, stop, senses.senses[scores.index(best)].entity, "alias", best)
                    )
                kept = self._choose(document, matches, scored)
                taken = document.covered(kept)
                if unsure := [one for one in scored if taken.find(1, one.start, one.stop) < 0]:
                    example = document.text[unsure[0].start : unsure[0].stop]
                    drops.add("alias match too unsure to link", example, len(unsure))
                yield kept

    def _choose(self, document: Document, matches: Sequence[Match], scored: list[Mention]) -> list[Mention]:
        """Return the mentions that reach the threshold, and those that follow from them."""
        likely = [mention for mention in scored if mention.score >= self.threshold]
        if self._follows_links:
            # The links have taught where a mention ends. Without them, the longest match is best.
            likely = _disjoint(document, sorted(likely, key=lambda mention: -mention.score))
        else:
            likely = _part_qualifiers(document.text, likely)
        if document.subject or document.mentions:
            likely = [*repeats(self.table, document, matches), *likely]
        kept = self._longest(document, likely)
        known = sorted([*document.mentions, *kept])
        following = [*abbreviations(document.text, known), *short_names(self.table, document, known)]
        return self._longest(document, following + kept) if following else kept

    def _longest(self, document: Document, mentions: Iterable[Mention]) -> list[Mention]:
        likely = (mention for mention in mentions if mention.score >= self.threshold)
        return _disjoint(document, sorted(likely, key=lambda mention: mention.start - mention.stop))


def _batches(documents: Sequence[Document]) -> Iterator[Sequence[Document]]:
    first = characters = 0
    for number, document in enumerate(documents, 1):
        characters += len(document.text)
        if characters >= BATCH_CHARACTERS or number == len(documents):
            yield documents[first:number]
            first, characters = number, 0


def _disjoint(document: Document, mentions: Iterable[Mention]) -> list[Mention]:
    """Keep each mention that overlaps neither an earlier one nor the document's own links."""
    taken, kept = document.covered(), []
    for mention in mentions:
        if taken.find(1, mention.start, mention.stop) < 0:
            taken[mention.start : mention.stop] = b"\1" * (mention.stop - mention.start)
            kept.append(mention)
    return sorted(kept)


def _part_qualifiers(text: str, mentions: list[Mention]) -> list[Mention]:
    """Shorten "Albany, Oregon" to "Albany" where "Oregon" is a mention too, so that both are kept."""
    spans = {mention[:2] for mention in mentions}
    shortened, others = [], []
    for mention in mentions:
        comma = text.rfind(", ", mention.start, mention.stop)
        if comma >= 0 and (comma + 2, mention.stop) in spans and text[comma + 2].isupper():
            shortened.append(mention._replace(stop=comma))
        else:
            others.append(mention)
    return shortened + others
