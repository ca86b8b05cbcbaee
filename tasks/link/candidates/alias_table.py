"""Looks up the aliases under a folded key, how often a wording occurs, and what is known of an entity."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tasks.link.candidates.folding import PUNCTUATION, normalize
from tasks.link.candidates.hash_index import HashIndex

ALIAS_TABLE_FOLDER = "lexicon"
STOP_WORDS = "stop_words.txt"
CACHED_LOOKUPS = 1 << 15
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
    only_documents: frozenset[str | None]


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
    """The content words of its description, its types and its name's qualifier."""


class AliasTable:
    """The link stage's memory-mapped indexes, with caches of the latest lookups."""

    def __init__(self, folder: Path) -> None:
        """Open the table in the link stage's folder."""
        folder /= ALIAS_TABLE_FOLDER
        self._aliases, self._wordings, self._entities = (
            HashIndex(folder / name) for name in ("aliases", "wordings", "entities")
        )
        self.hashes = self._aliases.hashes
        self.stop_words = frozenset((folder / STOP_WORDS).read_text(encoding="utf-8").split("\n"))
        self.entry = lru_cache(CACHED_LOOKUPS)(self._entry)
        self.entity = lru_cache(CACHED_LOOKUPS)(self._entity)

    def has(self, key: str) -> bool:
        """Return whether some alias has this folded key."""
        return bool(self._aliases.rows(key))

    def content_words(self, text: str) -> frozenset[str]:
        """Return the text's words in lower case, without stop words."""
        return frozenset(CONTENT_WORD.findall(text.lower())) - self.stop_words

    def _entry(self, key: str) -> Entry:
        aliases = [
            Alias(normalize(row["spelling"]), *(row[field] for field in Alias._fields[1:]))
            for row in self._aliases.rows(key)
        ]
        documents = {row["wording"]: row["documents"] for row in self._wordings.rows(key)}
        affixes = sorted({_affixes(alias.text) for alias in aliases} - {("", "")})
        return Entry(aliases, documents, affixes, frozenset(alias.only_document for alias in aliases))

    def _entity(self, entity: str) -> Entity:
        for row in self._entities.rows(entity):
            return Entity(
                row["name"],
                row["anchors"],
                row["degree"],
                row["is_article"],
                frozenset(row["neighbours"]),
                dict(zip(row["co_mentions"], row["co_mention_counts"], strict=True)),
                self.content_words(row["description"]),
            )
        return Entity(entity, 0, 0, False, frozenset(), {}, frozenset())


def _affixes(text: str) -> tuple[str, str]:
    return text[: len(text) - len(text.lstrip(PUNCTUATION))], text[len(text.rstrip(PUNCTUATION)) :]
