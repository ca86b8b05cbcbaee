"""Turns facts into paragraphs."""

from collections.abc import Sequence
from random import Random

from .phrasings import CONTINUATIONS, DISTRACTORS, FILLERS, STATEMENTS
from .world import Fact, World

CONTINUATION_SHARE, ALIAS_SHARE, DISTRACTOR_SHARE, FILLER_SHARE = 0.5, 0.4, 0.7, 0.25
# No company is founded this late.
LATE_YEARS = range(2016, 2025)


class Writer:
    """Writes the paragraphs of one document. A company's alias stands only after its full name."""

    def __init__(self, world: World, random: Random) -> None:
        self._world, self._random = world, random
        self._named: set[str] = set()

    def paragraph(self, topic: str, facts: Sequence[Fact]) -> str:
        """Return a paragraph that states the facts, each of which is about the topic."""
        random, sentences = self._random, []
        topic_is_subject = False
        for fact in facts:
            slot = "{h}" if fact.head == topic else "{t}"
            continuations = [one for one in CONTINUATIONS.get(fact.relation, ()) if slot not in one]
            if topic_is_subject and continuations and random.random() < CONTINUATION_SHARE:
                template, topic_is_subject = random.choice(continuations), False
            else:
                template = random.choice(STATEMENTS[fact.relation])
                # After a second company, "it" could mean either.
                topic_is_subject = template.startswith(slot) and fact.relation not in (
                    "supplies",
                    "subsidiary_of",
                )
            sentences.append(self._fill(template, fact.head, fact.tail))
        if random.random() < DISTRACTOR_SHARE:
            sentences.append(self._distractor(topic))
        if random.random() < FILLER_SHARE:
            sentences.append(random.choice(FILLERS))
        return " ".join(sentences)

    def _distractor(self, topic: str) -> str:
        world, random = self._world, self._random
        own = world.entities[topic].type
        types = random.choice([pair for pair in DISTRACTORS if own in pair])
        is_head = types[0] == own
        other_type = types[1] if is_head else types[0]
        others = list(map(str, LATE_YEARS)) if other_type == "year" else world.ids(other_type)
        other = random.choice([one for one in others if one != topic and not world.are_related(one, topic)])
        return self._fill(random.choice(DISTRACTORS[types]), *((topic, other) if is_head else (other, topic)))

    def _fill(self, template: str, head: str, tail: str) -> str:
        names = {slot: self._name(id) for slot, id in (("h", head), ("t", tail)) if f"{{{slot}}}" in template}
        return template.format(kind=self._world.entities[head].kind, **names)

    def _name(self, id: str) -> str:
        if not (entity := self._world.entities.get(id)):
            return id
        if entity.alias and id in self._named and self._random.random() < ALIAS_SHARE:
            return entity.alias
        self._named.add(id)
        return entity.name
