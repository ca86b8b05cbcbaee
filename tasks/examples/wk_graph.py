"""One word-knowledge (WK) graph: a passage's words and entities, with triples attached to those entities."""

from typing import Any, NamedTuple

import pyarrow as pa

from kgmodels.data.example_specs import ENTITY, RELATION, WORD
from tasks.core.drops import Drops
from tasks.examples.chunking import Mention, token_spans
from tasks.examples.tokenization import EncoderTokenizer, Tokenised

TRIPLE_STRUCT = pa.struct({"head": pa.string(), "relation": pa.string(), "tail": pa.string()})
NUMBERS = pa.list_(pa.int32())
COLUMNS = {
    "text": pa.string(),
    "anchors": pa.list_(pa.string()),
    "triples": pa.list_(TRIPLE_STRUCT),
    "nodes": pa.list_(pa.string()),
    "length": pa.int32(),
    "node_ids": NUMBERS,
    "node_types": NUMBERS,
    "positions": NUMBERS,
    "clique": pa.int32(),
    "head_nodes": NUMBERS,
    "tail_nodes": NUMBERS,
}


class Node(NamedTuple):
    """An entity or a relation of a WK graph."""

    label: str
    number: int
    """Its row in the embedding table of its node type."""
    position: int


class Edge(NamedTuple):
    """The relation and tail of a triple, each with its name and its row in the model's table."""

    relation: str
    relation_name: str
    relation_number: int
    tail: str
    tail_name: str
    tail_number: int


class WkGraph:
    """A WK graph under construction. Its anchors are the entities that the passage mentions."""

    def __init__(
        self,
        text: str,
        tokenised: Tokenised,
        mentions: list[Mention],
        tokens: EncoderTokenizer,
        limit: int,
        drops: Drops,
    ) -> None:
        """Read up to `limit` tokens. An entity's first mention becomes its anchor; later ones stay words."""
        self.text = text
        self.entities: dict[str, Node] = {}
        self.relations: list[tuple[Node, str, Edge]] = []
        self.token_strings, ids = tokens.token_strings, tokenised.ids[:limit]
        self.words, self.word_positions = [tokens.cls_id], [0]
        copied = 0

        def copy_words(stop: int) -> None:
            self.word_positions += range(self.length, self.length + stop - copied)
            self.words += ids[copied:stop]

        for mention, span in zip(mentions, token_spans(tokenised, mentions, limit), strict=True):
            if span is None:
                drops.add(
                    "mention not anchored: past max_length, or without a token of its own", mention["name"]
                )
            elif mention["entity"] not in self.entities:
                copy_words(span[0])
                copied = span[1]
                self.entities[mention["entity"]] = Node(mention["name"], mention["number"], self.length)
        copy_words(len(ids))
        self.word_positions.append(self.length)
        self.words.append(tokens.sep_id)
        self.anchors = list(self.entities)

    @property
    def length(self) -> int:
        """The number of nodes."""
        return len(self.words) + len(self.entities) + len(self.relations)

    def cost(self, edge: Edge) -> int:
        """Return how many nodes attaching this edge would add."""
        return 1 + (edge.tail not in self.entities)

    def attach(self, head: str, edge: Edge) -> None:
        """Add a triple. It gets its own relation node, and shares its tail's node if that exists."""
        position = self.entities[head].position
        self.relations.append((Node(edge.relation_name, edge.relation_number, position + 1), head, edge))
        self.entities.setdefault(edge.tail, Node(edge.tail_name, edge.tail_number, position + 2))

    def row(self) -> dict[str, Any]:
        """Return the graph as COLUMNS. Nodes are ordered as words, anchors, other entities, relations."""
        others = [*self.entities.values(), *(node for node, _, _ in self.relations)]
        indices = {entity: index for index, entity in enumerate(self.entities, start=len(self.words))}
        return {
            "text": self.text,
            "anchors": self.anchors,
            "triples": [(head, edge.relation, edge.tail) for _, head, edge in self.relations],
            "nodes": [*map(self.token_strings.get, self.words), *(node.label for node in others)],
            "length": self.length,
            "node_ids": self.words + [node.number for node in others],
            "node_types": [WORD] * len(self.words)
            + [ENTITY] * len(indices)
            + [RELATION] * len(self.relations),
            "positions": self.word_positions + [node.position for node in others],
            "clique": len(self.words) + len(self.anchors),
            "head_nodes": [indices[head] for _, head, _ in self.relations],
            "tail_nodes": [indices[edge.tail] for _, _, edge in self.relations],
        }
