"""Scores an alias match: the probability that it is a mention, times that of its best candidate entity."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import NamedTuple

from tasks.link.alias_table import Alias, Candidate
from tasks.link.surface_forms import SurfaceForm

# The prior probability that a string of each form is a mention.
FORM_PRIOR = {
    SurfaceForm.NAME: 1.0,
    SurfaceForm.WORD: 0.9,
    SurfaceForm.CASELESS: 0.7,
    SurfaceForm.PHRASE: 0.9,
    SurfaceForm.COMMON: 0.8,
}
# An unseen word is known to be rare only in much text. At this many characters, its prior is halved.
HALF_CONFIDENCE_CHARACTERS = 500_000
# Editors seldom link "France", yet it is a name. A name with this many anchors gets a minimum probability.
KNOWN_ANCHORS = 2
KNOWN_PROBABILITY = 0.6
REPEAT_PROBABILITY = 0.9
# The factor on the probability of a string that has another likely reading.
AMBIGUITY_DISCOUNT = 0.3

# Pseudo-counts added to a candidate's anchors. An anchor may be any wording, so one alone says little.
KIND_SUPPORT = {"name": 3.0, "alias": 1.5, "short": 0.4, "surname": 0.02, "anchor": -0.9}
# The support reserved for an entity that the table lacks, by the kind of the best candidate.
UNKNOWN_SUPPORT = {"name": 0.3, "alias": 0.9, "short": 0.3, "surname": 0.3, "anchor": 6.0}
# The support added for an entity that the document has already, as a multiple of all candidates' support.
PRESENT_GAIN = 5.0
SUBJECT_GAIN = 25.0


class TrainingText(NamedTuple):
    """Statistics of the training documents."""

    link_rate: float
    """How often a document that holds a name links it; 0 where there are no links."""
    characters: int


@dataclass(frozen=True)
class Context:
    """What is known of a document when its mentions are disambiguated."""

    subject: str | None
    entities: Set[str]
    name_parts: Set[str]
    """The words of the subject's name, and the last words of the document's other long names."""
    is_counted: bool
    """Whether the document is itself among those that the alias table counts."""


def choose_candidate(
    alias: Alias, context: Context, neighbours: Callable[[str], frozenset[str]]
) -> tuple[Candidate, float]:
    """Return the alias's likeliest entity in this context, and that entity's share of the support."""
    base_supports = [candidate.anchors + KIND_SUPPORT[candidate.kind] for candidate in alias.candidates]
    total = sum(base_supports) + UNKNOWN_SUPPORT["name"]
    # In a text that links "Africa (Roman province)", "Africa" may still be the continent.
    is_taken = any(
        candidate.kind == "name" and candidate.anchors >= KNOWN_ANCHORS for candidate in alias.candidates
    )
    repeating = ("name", "alias") if is_taken else ("name", "alias", "short", "surname")
    supports = []
    for candidate, support in zip(alias.candidates, base_supports, strict=True):
        if candidate.kind != "anchor" and candidate.entity == context.subject:
            support += total * SUBJECT_GAIN
        elif candidate.entity in context.entities:
            support += PRESENT_GAIN * (total if candidate.kind in repeating else 0)
        elif len(base_supports) > 1:
            support *= 1 + len(neighbours(candidate.entity) & context.entities)
        supports.append(support)
    best = max(supports)
    candidate = alias.candidates[supports.index(best)]
    return candidate, best / (sum(supports) + UNKNOWN_SUPPORT[candidate.kind])


def mention_probability(
    text: str,
    form: SurfaceForm,
    opens_sentence: bool,
    alias: Alias,
    candidate: Candidate,
    context: Context,
    training_text: TrainingText,
) -> float:
    """Estimate how likely the text is to be a mention at all, from its form and its link counts."""
    named = candidate.kind != "anchor"
    if named and candidate.entity == context.subject:
        return 1.0
    others = max(alias.documents - context.is_counted, alias.linked_documents)
    if form in (SurfaceForm.PHRASE, SurfaceForm.COMMON):
        unseen = (
            FORM_PRIOR[form]
            * training_text.characters
            / (training_text.characters + HALF_CONFIDENCE_CHARACTERS)
        )
        probability = (alias.linked_documents + unseen) / (others + 1)
    else:
        probability = min(
            1.0, (alias.linked_documents + FORM_PRIOR[form]) / (others * training_text.link_rate + 1)
        )
    if text.islower():
        return probability

    if form is not SurfaceForm.NAME and alias.lower_case_documents > alias.documents / 2:
        return (
            probability * AMBIGUITY_DISCOUNT if opens_sentence or not alias.linked_documents else probability
        )
    if named and candidate.entity in context.entities:
        return max(probability, REPEAT_PROBABILITY)
    if text in context.name_parts:
        # After "George Gershwin", "Gershwin" is hardly someone else.
        return probability * AMBIGUITY_DISCOUNT
    if candidate.kind == "name" and candidate.anchors >= KNOWN_ANCHORS and form is not SurfaceForm.CASELESS:
        return max(probability, KNOWN_PROBABILITY)
    return probability
