"""A match's score: (how surely the string is a mention) × (how surely it means this entity)."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import NamedTuple

from tasks.link.alias_table import Alias, Sense
from tasks.link.surface_forms import Shape

# How surely a string is a mention before any training document has shown it.
SHAPE_BELIEF = {Shape.NAME: 1.0, Shape.WORD: 0.9, Shape.CASELESS: 0.7, Shape.PHRASE: 0.9, Shape.COMMON: 0.8}
# That a word never came up shows it to be rare only in much text: half as surely at this many characters.
TELLING_CHARACTERS = 500_000
# Editors seldom link "France", yet it is a name: so is whatever this many documents link to its bearer.
KNOWN_ANCHORS = 2
KNOWN_BELIEF = 0.6
REPEAT_BELIEF = 0.9
# What remains of the belief in a string that has another likely reading.
DOUBT = 0.3

# A sense's support beyond its anchors, in anchors. An anchor may be any wording, so one alone says little.
KIND_SUPPORT = {"name": 3.0, "alias": 1.5, "short": 0.4, "surname": 0.02, "anchor": -0.9}
# The support kept back for an entity that the table lacks, by the kind of the best sense.
UNKNOWN_SUPPORT = {"name": 0.3, "alias": 0.9, "short": 0.3, "surname": 0.3, "anchor": 6.0}
# What an entity of the document gains, as a multiple of all senses' support.
PRESENT_GAIN = 5.0
SUBJECT_GAIN = 25.0


class Corpus(NamedTuple):
    """What the training documents are like."""

    link_rate: float
    """How often a document that holds a name links it; 0 where there are no links."""
    characters: int


@dataclass(frozen=True)
class Context:
    subject: str | None
    entities: Set[str]
    name_parts: Set[str]
    """The words of the subject's name, and the last words of the document's other long names."""
    counted: bool
    """Whether the document is itself among those that the alias table counts."""


def choose_sense(
    alias: Alias, context: Context, neighbours: Callable[[str], frozenset[str]]
) -> tuple[Sense, float]:
    plain = [sense.anchors + KIND_SUPPORT[sense.kind] for sense in alias.senses]
    total = sum(plain) + UNKNOWN_SUPPORT["name"]
    # In a text that links "Africa (Roman province)", "Africa" may still be the continent.
    is_taken = any(sense.kind == "name" and sense.anchors >= KNOWN_ANCHORS for sense in alias.senses)
    repeating = ("name", "alias") if is_taken else ("name", "alias", "short", "surname")
    supports = []
    for sense, support in zip(alias.senses, plain, strict=True):
        if sense.kind != "anchor" and sense.entity == context.subject:
            support += total * SUBJECT_GAIN
        elif sense.entity in context.entities:
            support += PRESENT_GAIN * (total if sense.kind in repeating else 0)
        elif len(plain) > 1:
            support *= 1 + len(neighbours(sense.entity) & context.entities)
        supports.append(support)
    best = max(supports)
    sense = alias.senses[supports.index(best)]
    return sense, best / (sum(supports) + UNKNOWN_SUPPORT[sense.kind])


def mention_belief(
    text: str,
    shape: Shape,
    opens_sentence: bool,
    alias: Alias,
    sense: Sense,
    context: Context,
    corpus: Corpus,
) -> float:
    named = sense.kind != "anchor"
    if named and sense.entity == context.subject:
        return 1.0
    others = max(alias.documents - context.counted, alias.linked_documents)
    if shape in (Shape.PHRASE, Shape.COMMON):
        unseen = SHAPE_BELIEF[shape] * corpus.characters / (corpus.characters + TELLING_CHARACTERS)
        belief = (alias.linked_documents + unseen) / (others + 1)
    else:
        belief = min(1.0, (alias.linked_documents + SHAPE_BELIEF[shape]) / (others * corpus.link_rate + 1))
    if text.islower():
        return belief

    if shape is not Shape.NAME and alias.lower_case_documents > alias.documents / 2:
        return belief * DOUBT if opens_sentence or not alias.linked_documents else belief
    if named and sense.entity in context.entities:
        return max(belief, REPEAT_BELIEF)
    if text in context.name_parts:
        # After "George Gershwin", "Gershwin" is hardly someone else.
        return belief * DOUBT
    if sense.kind == "name" and sense.anchors >= KNOWN_ANCHORS and shape is not Shape.CASELESS:
        return max(belief, KNOWN_BELIEF)
    return belief
