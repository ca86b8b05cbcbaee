"""The mentions that follow from others in the same document: repeats, short names and abbreviations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tasks.link.abbreviations import find_definitions
from tasks.link.candidates.alias_table import AliasTable
from tasks.link.candidates.finder import Match
from tasks.link.candidates.folding import fold
from tasks.link.candidates.spelling import Case, Spelling
from tasks.link.candidates.surface_forms import is_nationality, is_number_or_date, is_part_of_name
from tasks.link.documents import Document, Mention
from tasks.link.matching import UNSPACED

# A mention that follows from another has this share of its score.
DISCOUNT = 0.95
QUALIFIER = re.compile(r" ?\([^()]*\)$|, [^,]*$")
DETERMINER = re.compile(r"\b(?:[Tt]he|[Aa]n?) \Z")
WHOLE_NAMES = ("name", "alias", "short", "variant")


def repeats(table: AliasTable, document: Document, matches: Sequence[Match]) -> Iterator[Mention]:
    """Yield the further mentions of the subject and of what the document links, each in the same sense."""
    text, senses = document.text, defaultdict(set)
    present = {document.subject, *(mention.entity for mention in document.mentions)}
    # In the article on Achilles, "Achilles" stays the hero, although it links the opera once.
    subject_key = fold(QUALIFIER.sub("", table.entity(document.subject).name)) if document.subject else None
    for mention in document.mentions:
        wording, name = text[mention.start : mention.stop], table.entity(mention.entity).name
        if text.count(wording) < 2:
            continue
        # A link's wording may be anything, such as "here".
        if fold(wording) in (fold(name), fold(QUALIFIER.sub("", name))) and not wording.islower():
            senses[wording].add(mention.entity)
    for wording, entities in senses.items():
        if (
            len(entities) == 1
            and len(wording) > 1
            and fold(wording) != subject_key
            and not is_number_or_date(wording)
        ):
            for start, stop in _whole_names(table, text, wording):
                yield Mention(start, stop, min(entities), "alias", DISCOUNT)
    linked = {mention[:2] for mention in document.mentions}
    for start, stop, wording, found, _ in matches:
        if (start, stop) in linked:
            continue
        named = [
            sense
            for sense in found.senses
            if sense.entity in present
            and sense.kind in WHOLE_NAMES
            and sense.case <= Case.CAPITALISED
            and sense.spelling <= Spelling.MARKS
            and (sense.entity == document.subject or (sense is found.senses[0] and _is_name(wording)))
        ]
        if named and not is_part_of_name(text, start, stop, table.stop_words):
            best = max(named, key=lambda sense: sense.entity == document.subject)
            yield Mention(start, stop, best.entity, "alias", DISCOUNT)


def short_names(table: AliasTable, document: Document, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Yield the mentions of a person by the last word of a name that was given in full before."""
    antecedents: dict[str, dict[str, Mention]] = defaultdict(dict)
    for mention in mentions:
        words = document.text[mention.start : mention.stop].split()
        if 1 < len(words) <= 4 and words[0].istitle() and words[-1][0].isupper() and len(words[-1]) > 2:
            antecedents[words[-1]].setdefault(mention.entity, mention)
    for word, by_entity in antecedents.items():
        subject = by_entity.get(document.subject or "")
        antecedent, *others = [subject] if subject else by_entity.values()
        if (
            others
            or document.text.find(word, antecedent.stop) < 0
            or not _is_surname(table, word, antecedent)
        ):
            continue
        for start, stop in _whole_names(table, document.text, word, antecedent.stop):
            if not DETERMINER.search(document.text, max(start - 5, 0), start):
                yield Mention(start, stop, antecedent.entity, "alias", round(antecedent.score * DISCOUNT, 4))


def abbreviations(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Yield the uses of each abbreviation whose long form is a mention."""
    by_stop = {mention.stop: mention for mention in mentions}
    for abbreviation, start, stop in find_definitions(text):
        if (antecedent := by_stop.get(stop)) and antecedent.start <= start:
            score = round(antecedent.score * DISCOUNT, 4)
            for span in _whole_words(text, abbreviation):
                yield Mention(*span, antecedent.entity, "alias", score)


def _is_name(wording: str) -> bool:
    return " " in wording or not wording.islower()


def _is_surname(table: AliasTable, word: str, antecedent: Mention) -> bool:
    """Return whether the entity is known to be a person, or else the word is known as nothing else."""
    entry = table.entry(fold(word))
    if any(alias.entity == antecedent.entity and alias.kind == "surname" for alias in entry.aliases):
        return True
    return not entry.aliases and word.isalpha() and table.entity(antecedent.entity).name.endswith(word)


def _whole_words(text: str, wording: str, start: int = 0) -> Iterator[tuple[int, int]]:
    is_unspaced = UNSPACED.match(wording)
    while (start := text.find(wording, start)) >= 0:
        stop = start + len(wording)
        if is_unspaced or not (text[start - 1 : start].isalnum() or text[stop : stop + 1].isalnum()):
            yield start, stop
        start = stop


def _whole_names(table: AliasTable, text: str, wording: str, first: int = 0) -> Iterator[tuple[int, int]]:
    for start, stop in _whole_words(text, wording, first):
        if not is_part_of_name(text, start, stop, table.stop_words) and not is_nationality(text, start, stop):
            yield start, stop
