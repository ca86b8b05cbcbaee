"""The scorer's training examples, from a corpus's links or else from its unambiguous matches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasks.link.candidates.finder import Match
from tasks.link.documents import Document
from tasks.link.scoring.context import DocumentContext, Fit
from tasks.link.scoring.features import COLUMN, Matrix

# A match with one sense is taken to be right from these prior odds on.
UNAMBIGUOUS_ODDS = 10.0


class Candidates(NamedTuple):
    """A document with its matches, and the context that they make."""

    document: Document
    matches: list[Match]
    context: DocumentContext


def linked_examples(found: Sequence[Candidates], rows: Matrix) -> tuple[Matrix, NDArray[np.bool_]]:
    """Label each row by whether its document links that span to that entity."""
    labels = np.array([label for one in found for label in _labels(one)], np.float32)
    is_judged = ~np.isnan(labels)
    return rows[is_judged], labels[is_judged] > 0


def _labels(found: Candidates) -> Iterator[float]:
    """Yield 1 or 0 for each sense. An unlinked repeat is NaN: editors link an entity only once."""
    document = found.document
    gold = {mention[:3] for mention in document.mentions}
    present = {document.subject, *(mention.entity for mention in document.mentions)}
    covered = bytearray(len(document.text))
    for mention in document.mentions:
        covered[mention.start : mention.stop] = b"\1" * (mention.stop - mention.start)
    for start, stop, _, senses, _ in found.matches:
        for sense in senses.senses:
            is_repeat = sense.entity in present and not any(covered[start:stop])
            yield np.nan if is_repeat else (start, stop, sense.entity) in gold


def contrastive_examples(found: Sequence[Candidates], rows: Matrix) -> tuple[Matrix, NDArray[np.bool_]]:
    """Return a true row for each unambiguous match, and a false one with the entity of another."""
    places, row = [], 0
    for one in found:
        seen = set()
        for match in one.matches:
            best, *others = match.senses.senses
            if not others and best.odds >= UNAMBIGUOUS_ODDS and best.entity not in seen:
                seen.add(best.entity)
                places.append((row, one.context, match, best.entity))
            row += len(match.senses.senses)
    # Entities are drawn as often as they are mentioned, so that being common says nothing.
    drawn = [places[number][-1] for number in np.random.default_rng(0).permutation(len(places))]
    true = rows[[place[0] for place in places]]
    false = true.copy()
    first = COLUMN[Fit._fields[0]]
    for noise, (_, context, match, _), entity in zip(false, places, drawn, strict=True):
        noise[first : first + len(Fit._fields)] = context.fit(entity, match)
    return np.concatenate([true, false]), np.repeat([True, False], len(places))
