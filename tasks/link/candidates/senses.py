"""The entities that a wording may mean, with the counts of the training documents."""

from collections import defaultdict
from typing import NamedTuple

from tasks.link.candidates.alias_table import Alias, Entry
from tasks.link.candidates.folding import PUNCTUATION
from tasks.link.candidates.prior import ANCHOR_ODDS, KIND_ODDS, alias_odds
from tasks.link.candidates.spelling import Case, Spelling, compare

MAX_SENSES = 6
# No context could make up for lower prior odds than these.
MIN_ODDS = 0.02


class OwnCounts(NamedTuple):
    """What a training document has itself added to an entry. It is subtracted when that document is read."""

    wordings: tuple[str, ...] = ()
    anchors: tuple[tuple[tuple[str, str], int], ...] = ()
    """The count of each spelling and entity."""
    document: str | None = None
    """Its id, if the entry has an entity that only this document links."""


class Sense(NamedTuple):
    """An entity that a wording may mean, and the alias of it that fits best."""

    entity: str
    kind: str
    case: Case
    spelling: Spelling
    anchors: int
    """The links to it with this very wording."""
    folded_anchors: int
    """Those with any wording of the same key."""
    odds: float
    """The prior odds that the wording is a mention of it."""


class Senses(NamedTuple):
    """A wording's senses, the likeliest first, and the number of training documents that have it."""

    senses: list[Sense]
    documents: int
    linked_documents: int
    folded_documents: int
    folded_linked_documents: int
    lower_case_documents: int


def senses_of(wording: str, entry: Entry, own: OwnCounts) -> Senses:
    """Return the senses of a normalised wording, as they would be without the document that `own` counts."""
    aliases = _without(entry.aliases, own)
    linked = {alias.spelling: alias for alias in aliases if alias.linked_documents}.values()
    linked_documents = sum([alias.linked_documents for alias in linked if alias.text == wording])
    folded_linked_documents = sum([alias.linked_documents for alias in linked])
    core = wording.strip(PUNCTUATION)
    documents, lower_case_documents = (
        max(entry.documents.get(one, 0) - (one in own.wordings), 0) for one in (core, core.lower())
    )
    folded_documents = sum(entry.documents.values()) - len(own.wordings)
    is_common_word = lower_case_documents > max(folded_documents / 2, 1)

    by_entity: dict[str, list[Alias]] = defaultdict(list)
    for alias in aliases:
        by_entity[alias.entity].append(alias)
    senses = [sense for some in by_entity.values() if (sense := _sense(wording, some, is_common_word))]
    if len(senses) > 1:
        # Entities of one name share its odds, in favour of those that the graph knows well.
        weights = [sense.odds * (1 + by_entity[sense.entity][0].degree) ** 0.5 for sense in senses]
        total = sum(weights)
        shares = zip(senses, weights, strict=True)
        senses = [sense._replace(odds=sense.odds * weight / total) for sense, weight in shares]
        senses.sort(key=lambda sense: (-sense.odds, sense.entity))
    return Senses(
        [sense for sense in senses[:MAX_SENSES] if sense.odds >= MIN_ODDS or sense.anchors],
        max(documents, linked_documents),
        linked_documents,
        max(folded_documents, folded_linked_documents),
        folded_linked_documents,
        lower_case_documents,
    )


def _without(aliases: list[Alias], own: OwnCounts) -> list[Alias]:
    if not own.anchors and own.document is None:
        return aliases
    anchors = dict(own.anchors)
    spellings = {spelling for spelling, _ in anchors}
    reduced = (
        alias._replace(
            anchors=max(alias.anchors - anchors.get((alias.spelling, alias.entity), 0), 0),
            linked_documents=max(alias.linked_documents - (alias.spelling in spellings), 0),
        )
        for alias in aliases
        if own.document is None or alias.only_document != own.document
    )
    return [alias for alias in reduced if alias.anchors or alias.kind != "anchor"]


def _sense(wording: str, aliases: list[Alias], is_common_word: bool) -> Sense | None:
    """Return the sense that one entity's aliases give a wording."""
    is_common_word = is_common_word and not any(alias.text.islower() for alias in aliases)
    fits = [
        (
            (KIND_ODDS[alias.kind] + ANCHOR_ODDS * alias.anchors)
            * alias_odds(wording, *difference, is_common_word),
            alias.kind,
            difference,
        )
        for alias in aliases
        if (difference := compare(wording, alias.text))
    ]
    if not fits:
        return None
    odds, kind, difference = max(fits)
    anchors = sum(alias.anchors for alias in aliases if alias.text == wording)
    return Sense(aliases[0].entity, kind, *difference, anchors, sum(one.anchors for one in aliases), odds)
