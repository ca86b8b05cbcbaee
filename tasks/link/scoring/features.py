"""The scorer's input: a row of features for every sense of every match."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasks.link.candidates.finder import Match
from tasks.link.candidates.prior import KIND_ODDS
from tasks.link.candidates.senses import Sense
from tasks.link.candidates.surface_forms import is_nationality, is_part_of_name, opens_sentence
from tasks.link.scoring.context import DocumentContext, Fit

KINDS = {kind: number for number, kind in enumerate(KIND_ODDS)}
BOUNDARIES = {character: number for number, character in enumerate(" ,.()-'\"", 1)}

Matrix = NDArray[np.float32]


class Place(NamedTuple):
    """The features of a match that do not depend on the entity."""

    characters: int
    words: int
    capitals: int
    starts_with_capital: bool
    opens_sentence: bool
    is_part_of_name: bool
    is_nationality: bool
    before: int
    after: int
    word_before: int
    """0 for none, 1 for a stop word, 2 for another word in lower case, and 3 for the rest."""
    word_after: int
    line_characters: int
    first_start: int
    """Where the document first has this wording."""
    outer_link_probability: float
    """That of the longer match that holds this one, or -1."""
    inner_link_probability: float
    """The highest of the matches that start inside this one, or -1."""
    repeats: int
    document_matches: int
    rivals: int
    documents: int
    linked_documents: int
    link_probability: float
    folded_link_probability: float
    lower_case_share: float


SENSE = ("kind", "case", "spelling", "anchors", "folded_anchors", "odds", "commonness", "sense_probability")
RELATIVE = ("edge_weight", "co_mention_weight", "description_overlap", "other_wordings")
FEATURES = (*Place._fields, *SENSE, *Fit._fields, *(f"{name}_lead" for name in RELATIVE), "document_edges")
COLUMN = {name: number for number, name in enumerate(FEATURES)}


class FeatureRows:
    """Collects the features of several documents, and makes one matrix of them."""

    def __init__(self, stop_words: frozenset[str]) -> None:
        self._stop_words = stop_words
        self._places: list[tuple[float, ...]] = []
        self._senses: list[tuple[float, ...]] = []
        self._sense_of_row: list[int] = []
        self._senses_per_match: list[int] = []
        self._senses_per_document: list[int] = []

    def add(self, text: str, matches: Sequence[Match], context: DocumentContext) -> None:
        """Add a row for each sense of each match, in order."""
        before = len(self._sense_of_row)
        self._places += self._describe(text, matches)
        # A wording's senses are described once, at its first match.
        described: dict[str, range] = {}
        for match in matches:
            senses = match.senses.senses
            if match.wording not in described:
                described[match.wording] = range(len(self._senses), len(self._senses) + len(senses))
                anchors = sum([sense.anchors for sense in senses])
                self._senses += [
                    _sense_features(sense, anchors, match.senses.documents) + context.fit(sense.entity, match)
                    for sense in senses
                ]
            self._sense_of_row += described[match.wording]
            self._senses_per_match.append(len(senses))
        if matches:
            self._senses_per_document.append(len(self._sense_of_row) - before)

    def matrix(self) -> Matrix:
        """Return the rows, with the columns of FEATURES."""
        rows = np.zeros((len(self._sense_of_row), len(FEATURES)), np.float32)
        if not len(rows):
            return rows
        places, stored = len(Place._fields), len(Place._fields) + len(SENSE) + len(Fit._fields)
        rows[:, :places] = np.repeat(_matrix(self._places), self._senses_per_match, axis=0)
        rows[:, places:stored] = _matrix(self._senses)[self._sense_of_row]
        for name in RELATIVE:
            values = rows[:, COLUMN[name]]
            rows[:, COLUMN[f"{name}_lead"]] = values - _group_maximum(values, self._senses_per_match)
        edges = rows[:, COLUMN["edge_weight"]]
        rows[:, COLUMN["document_edges"]] = _group_maximum(edges, self._senses_per_document)
        return rows

    def _describe(self, text: str, matches: Sequence[Match]) -> Iterator[tuple[float, ...]]:
        """Yield the fields of `Place` for each match."""
        repeats = Counter(match.wording for match in matches)
        edges = {offset for match in matches for offset in (match.start - 1, -match.stop - 1)}
        probabilities = [
            (match.senses.linked_documents + 0.5) / (match.senses.documents + 1) for match in matches
        ]
        line_ends = [*accumulate((len(line) + 1 for line in text.split("\n")), initial=-1)]
        first_starts: dict[str, int] = {}
        outer = -1
        for number, (start, stop, wording, senses, in_capitals) in enumerate(matches):
            line = bisect_left(line_ends, start)
            is_nested = outer >= 0 and matches[outer].stop >= stop
            outer = outer if is_nested else number
            inner, following = -1.0, number + 1
            while following < len(matches) and matches[following].start < stop:
                inner, following = max(inner, probabilities[following]), following + 1
            # A name beside another known name, as in "Abilene Texas", does not go on.
            stands_alone = (
                in_capitals or wording.islower() or (not is_nested and (stop in edges or -start in edges))
            )
            yield (
                len(wording),
                wording.count(" ") + 1,
                sum(map(str.isupper, wording)),
                wording[0].isupper(),
                opens_sentence(text, start),
                not stands_alone and is_part_of_name(text, start, stop, self._stop_words),
                wording.istitle() and is_nationality(text, start, stop),
                BOUNDARIES.get(text[start - 1 : start], 0),
                BOUNDARIES.get(text[stop : stop + 1], 0),
                self._word_class(
                    text[max(start - 20, 0) : max(start - 1, 0)].rpartition(" ")[2], in_capitals
                ),
                self._word_class(text[stop + 1 : stop + 20].partition(" ")[0], in_capitals),
                line_ends[line] - line_ends[line - 1],
                first_starts.setdefault(wording, start),
                probabilities[outer] if is_nested else -1,
                inner,
                repeats[wording],
                len(matches),
                len(senses.senses) - 1,
                senses.documents,
                senses.linked_documents,
                probabilities[number],
                (senses.folded_linked_documents + 0.5) / (senses.folded_documents + 1),
                senses.lower_case_documents / (senses.folded_documents + 1),
            )

    def _word_class(self, word: str, in_capitals: bool) -> int:
        if not word[:1].isalnum():
            return 0
        return 1 if word.lower() in self._stop_words else 2 if word.islower() or in_capitals else 3


def _sense_features(sense: Sense, anchors: int, documents: int) -> tuple[float, ...]:
    return (
        KINDS[sense.kind],
        *sense[2:],
        (sense.anchors + 0.5) / (anchors + 1),
        (sense.anchors + 0.25) / (documents + 1),
    )


def _matrix(rows: list[tuple[float, ...]]) -> Matrix:
    return np.fromiter(chain.from_iterable(rows), np.float32).reshape(len(rows), -1)


def _group_maximum(values: Matrix, sizes: list[int]) -> Matrix:
    """Return for each value the highest of its group. Groups are consecutive, and none is empty."""
    return np.repeat(np.maximum.reduceat(values, np.cumsum([0, *sizes[:-1]])), sizes)
