"""How well an entity fits a document: its edges to the other entities there, and its description."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tasks.link.candidates.alias_table import AliasTable, content_words
from tasks.link.candidates.finder import Match
from tasks.link.documents import Document

# The linked entities that count as mentioned together: each with the next few. `link/co_mentions` agrees.
CO_MENTION_WINDOW = 3
# A sense that is less likely than this is no context for others.
MIN_WEIGHT = 0.05
FAR = 10_000
NOTHING_NEAR = (0, 0.0, FAR)


class Fit(NamedTuple):
    """The features of an entity at one place in a document."""

    edges: int
    """The other candidate entities with which it has a training triple."""
    edge_weight: float
    """The sum of their prior probabilities."""
    edge_distance: int
    """The characters to the nearest of them."""
    co_mentions: int
    """The same three for entities that other training documents link beside it."""
    co_mention_weight: float
    co_mention_distance: int
    shared_neighbours: int
    """Its neighbours that are also those of another candidate."""
    other_wordings: float
    """The highest prior probability with which another wording names it."""
    description_overlap: int
    description_words: int
    degree: int
    entity_anchors: int
    is_article: bool


class DocumentContext:
    """The candidate entities of a document, as context for each other. Its own links are not used."""

    def __init__(
        self, table: AliasTable, document: Document, matches: Sequence[Match], knows_subject: bool
    ) -> None:
        """`knows_subject` is false if the subject's edges come from the document itself, by its infobox."""
        self._table, self._document = table, document
        self._weights: dict[str, dict[str, float]] = defaultdict(dict)
        self._spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        end = 0
        for match in matches:
            if match.stop > end:
                for sense in match.senses.senses:
                    if (weight := sense.odds / (1 + sense.odds)) >= MIN_WEIGHT:
                        self._weights[sense.entity][match.wording] = weight
                        self._spans[sense.entity].append((match.start, match.stop))
                        end = match.stop
        if document.subject and knows_subject:
            self._weights[document.subject][""] = 1.0
            self._spans[document.subject].insert(0, (0, 0))
        elif document.subject:
            self._weights.pop(document.subject, None)
        self._hidden = None if knows_subject else document.subject
        self._own_anchors: Counter[str] = Counter()
        self._own_pairs: set[tuple[str, str]] = set()
        if document.split == "train":
            self._count_own_links()
        self._present = set(self._weights)
        # Long lists are cut, so a pair may be stored at only one of its ends.
        self._co_mentions_to: dict[str, set[str]] = defaultdict(set)
        self._neighbours_of_one: set[str] = set()
        self._neighbours_of_two: set[str] = set()
        candidates = {sense.entity for match in matches for sense in match.senses.senses}
        for entity in self._present:
            neighbours = table.entity(entity).neighbours
            self._neighbours_of_two |= neighbours & self._neighbours_of_one
            self._neighbours_of_one |= neighbours
            for other in self._co_mentioned(entity, candidates):
                self._co_mentions_to[other].add(entity)
        self._described: dict[str, tuple[list[str], list[str], int, tuple[int, ...]]] = {}

    def fit(self, entity: str, match: Match) -> tuple[float, ...]:
        """Return the fields of `Fit` for an entity as the sense of a match."""
        if entity not in self._described:
            self._described[entity] = self._describe(entity)
        neighbours, co_mentioned, shared, rest = self._described[entity]
        wordings = self._weights.get(entity)
        other_wordings = (
            max(
                [weight for one, weight in wordings.items() if one.lower() != match.wording.lower()],
                default=0,
            )
            if wordings
            else 0
        )
        return (
            *(self._near(neighbours, match) if neighbours else NOTHING_NEAR),
            *(self._near(co_mentioned, match) if co_mentioned else NOTHING_NEAR),
            shared,
            other_wordings,
            *rest,
        )

    @cached_property
    def _words(self) -> frozenset[str]:
        return content_words(self._document.text, self._table.stop_words)

    def _count_own_links(self) -> None:
        linked = [mention.entity for mention in self._document.mentions]
        self._own_anchors.update(linked)
        for step in range(1, CO_MENTION_WINDOW + 1):
            for one, other in zip(linked, linked[step:], strict=False):
                self._own_pairs.update([(one, other), (other, one)])

    def _co_mentioned(self, entity: str, among: set[str]) -> set[str]:
        counts = self._table.entity(entity).co_mentions
        return {
            other for other in counts.keys() & among if counts[other] > ((entity, other) in self._own_pairs)
        }

    def _describe(self, entity: str) -> tuple[list[str], list[str], int, tuple[int, ...]]:
        known = self._table.entity(entity)
        neighbours = known.neighbours & self._present
        if known.degree > len(known.neighbours) and entity in self._neighbours_of_one:
            neighbours |= {other for other in self._present if entity in self._table.entity(other).neighbours}
        co_mentioned = self._co_mentioned(entity, self._present).union(self._co_mentions_to.get(entity, ()))
        of_others = self._neighbours_of_two if entity in self._present else self._neighbours_of_one
        shared = len((known.neighbours & of_others) - {self._hidden})
        rest = (
            len(known.words & self._words) if known.words else 0,
            len(known.words),
            known.degree - (self._hidden in known.neighbours),
            known.anchors - self._own_anchors.get(entity, 0),
            known.is_article,
        )
        return sorted(neighbours), sorted(co_mentioned), shared, rest

    def _near(self, entities: list[str], match: Match) -> tuple[int, float, int]:
        """Count the entities that are candidates somewhere else than at the match."""
        count, weight, nearest = 0, 0.0, FAR
        for entity in entities:
            spans = self._spans[entity]
            place = bisect_left(spans, (match.start, 0))
            gaps = [
                gap
                for start, stop in spans[max(place - 2, 0) : place + 2]
                if (gap := max(start - match.stop, match.start - stop)) >= 0
            ]
            if gaps:
                count += 1
                weight += max(self._weights[entity].values())
                nearest = min(nearest, *gaps)
        return count, weight, nearest
