"""Looks up the aliases under a folded key, how often a wording occurs, and what is known of an entity."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tasks.link.candidates.hash_index import HashIndex

ALIAS_TABLE_FOLDER = "lexicon"
STOP_WORDS = "stop_words.txt"
CACHED_LOOKUPS = 1 << 16
CONTENT_WORD = re.compile(r"[^\W\d_]{3,}")


class Alias(NamedTuple):
    """A row of the alias table, or a variant that is derived from a name."""

    text: str
    """Normalised."""
    spelling: str
    """As the source has it."""
    entity: str
    kind: str
    anchors: int
    linked_documents: int
    link_probability: float | None
    """None for a variant."""
    degree: int
    """The entity's number of training triples."""
    only_document: str | None
    """The training document without whose links the entity would be unknown."""


class Entry(NamedTuple):
    """All that the table holds under one folded key."""

    aliases: list[Alias]
    """The most common sense of each spelling comes first."""
    documents: dict[str, int]
    """The number of training documents that contain each wording."""
    affixes: list[tuple[str, str]]
    """The punctuation before and after the aliases that have some, as "F.C." does."""
    only_documents: frozenset[str]


class Entity(NamedTuple):
    """An entity's name, its counts in the training data, and its neighbours."""

    name: str
    anchors: int
    degree: int
    is_article: bool
    neighbours: frozenset[str]
    """By training triples."""
    co_mentions: dict[str, int]
    """The number of training documents that link it next to each other entity."""
    words: frozenset[str]
    """The content words of its description and of its name's qualifier."""


NO_ENTRY = Entry([], {}, [], frozenset())


class AliasTable:
    """The link stage's memory-mapped indexes, with caches of the latest lookups."""

    def __init__(self, folder: Path) -> None:
        """Open the table in the link stage's folder."""
        folder /= ALIAS_TABLE_FOLDER
        self._entries = HashIndex(folder / "aliases", Entry)
        self._entities = HashIndex(folder / "entities", Entity)
        self.hashes = self._entries.hashes
        self.stop_words = frozenset((folder / STOP_WORDS).read_text(encoding="utf-8").split("\n"))
        self.entry = lru_cache(CACHED_LOOKUPS)(self._entry)
        self.entity = lru_cache(CACHED_LOOKUPS)(self._entity)

    def _entry(self, key: str) -> Entry:
        return self._entries.get(key) or NO_ENTRY

    def _entity(self, entity: str) -> Entity:
        return self._entities.get(entity) or Entity(entity, 0, 0, False, frozenset(), {}, frozenset())


def content_words(text: str, stop_words: frozenset[str]) -> frozenset[str]:
    """Return the text's words in lower case, without stop words."""
    return frozenset(CONTENT_WORD.findall(text.lower())) - stop_words
