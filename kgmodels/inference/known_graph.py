"""The graph that a trained model is asked about: its nodes by name, and every fact that is known."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmodels.base.graph_model import GraphModel
from kgmodels.data.graph import TRIPLE, Graph
from kgmodels.data.parquet import read_table
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.errors import BadInput
from kgmodels.inference.name_index import Names
from kgmodels.models.fusion.model import Fusion
from kgmodels.text.tokenization import load_tokenizer, token_ids

ASSERTED = ("triples", "negatives")
"""A split's tables of ids, which an export also has. Training never gets them."""
ALIASES = "entities"
"""The split's table of entities. An export keeps its columns `id` and `aliases`."""
SPLIT_TABLES = (*ASSERTED, ALIASES)

NO_FOLD = -1
# A small graph can afford more folds, each of which takes less evidence away.
MIN_FOLDS, MAX_FOLDS, FOLD_BUDGET = 10, 50, 50_000
HASH_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], dtype=np.uint64)

log = logging.getLogger("kgloom")


def read_aliases(folder: Path) -> pa.Table:
    """Return the `id` and `aliases` of each entity that has any. A bare model folder has none."""
    if not (folder / ALIASES).is_dir():
        return pa.schema({"id": pa.string(), "aliases": pa.list_(pa.string())}).empty_table()
    entities = read_table(folder / ALIASES, ["id", "aliases"])
    return entities.filter(pc.greater(pc.list_value_length(entities["aliases"]), 0))


class KnownGraph:
    def __init__(self, model: GraphModel, tokenizer: Path, stated: Path, train_only: bool = False) -> None:
        """Unless the folder `stated` has the STATED tables, only the training triples are known."""
        self.model, self.tokenizer, self.stated = model, tokenizer, stated
        self.entities = Names(model.full_graph.entities.table, "entity", lambda: read_aliases(stated))
        self.relations = Names(model.full_graph.relations.table, "relation")
        self.is_complete = all((stated / table).is_dir() for table in ASSERTED)
        self.train_only = train_only or not self.is_complete

    @property
    def columns(self) -> tuple[Names, Names, Names]:
        return self.entities, self.relations, self.entities

    def _read(self, table: str, splits: Sequence[str]) -> np.ndarray:
        if not self.is_complete:
            return np.empty((0, 3), dtype=np.int64)
        rows = read_table(self.stated / table)
        rows = rows.filter(pc.is_in(rows["split"], pa.array(splits)))
        triples = self.number_ids(rows)
        return triples[(triples >= 0).all(axis=1)]

    def number_ids(self, rows: pa.Table) -> np.ndarray:
        """[N, 3] from a table of ids, with -1 for a node that the model has never heard of."""
        numbers = [
            pc.index_in(rows[column], pa.array(names.ids)).fill_null(-1).to_numpy()
            for column, names in zip(TRIPLE, self.columns, strict=True)
        ]
        return np.stack(numbers, axis=1).astype(np.int64)

    def in_splits(self, splits: Sequence[str]) -> np.ndarray:
        return self._read("triples", splits)

    @cached_property
    def graph(self) -> Graph:
        """The graph that the model answers from: every known fact, or with `train_only` the evaluator's."""
        context = self.in_splits(["context"]) if self.train_only else self.untrained
        return replace(self.model.full_graph, context=context)

    def folds(self, triples: np.ndarray) -> np.ndarray:
        """Return the fold to leave out of the graph when each triple is scored, or NO_FOLD.

        A known fact would be its own evidence, and a false one would look true. Leaving out each fact alone
        would cost a new scorer for each, so the facts are hashed into folds. Only fusion reads edges.
        """
        if self.train_only or not isinstance(self.model, Fusion):
            return np.full(len(triples), NO_FOLD)
        return np.where(self.holds(triples), self._hashed_folds(triples), NO_FOLD)

    def without_fold(self, fold: int) -> Graph:
        triples, context = (
            edges[self._hashed_folds(edges) != fold] for edges in (self.graph.triples, self.graph.context)
        )
        return replace(self.graph, triples=triples, context=context)

    def _hashed_folds(self, triples: np.ndarray) -> np.ndarray:
        count = int(np.clip(FOLD_BUDGET // len(self.facts), MIN_FOLDS, MAX_FOLDS))
        # Multiplicative hashing: the products wrap around, and their high bits are well mixed.
        hashes = triples.astype(np.uint64) @ HASH_MULTIPLIERS >> np.uint64(32)
        return hashes.astype(np.int64) % count

    @cached_property
    def untrained(self) -> np.ndarray:
        """The facts that training did not have."""
        triples = np.unique(self.in_splits(["valid", "test", "context"]), axis=0)
        return triples[~self.trained_on(triples)]

    @cached_property
    def facts(self) -> np.ndarray:
        return np.concatenate([self.model.graph.triples, self.untrained])

    @cached_property
    def false(self) -> np.ndarray:
        return self._read("negatives", ["train", "valid", "test"])

    @cached_property
    def _answers(self) -> FilterIndex:
        return FilterIndex(self.facts)

    def trained_on(self, triples: np.ndarray) -> np.ndarray:
        return _among(triples, self.model.graph.filter_index)

    def holds(self, triples: np.ndarray) -> np.ndarray:
        return _among(triples, self._answers)

    def number(self, triples: Iterable[Sequence[str]]) -> np.ndarray:
        """[N, 3] from ids or names, with -1 for a text that names no single node."""
        found = [
            [
                rows[0] if len(rows := names.matches(text)) == 1 else -1
                for names, text in zip(self.columns, triple, strict=True)
            ]
            for triple in triples
        ]
        return np.array(found, dtype=np.int64).reshape(-1, 3)

    def spell(self, triple: Sequence[int]) -> dict[str, str]:
        """Its three ids, and then its three names."""
        parts = list(zip(TRIPLE, self.columns, triple, strict=True))
        ids = {part: names.ids[number] for part, names, number in parts}
        return ids | {f"{part}_name": names.names[number] for part, names, number in parts}

    @property
    def reads_descriptions(self) -> bool:
        return bool(self.model.encoder_kind(self.model.settings)) and self.model.settings.text != "name"

    def described(self, name: str, description: str) -> tuple[Graph, int]:
        """The graph with one more entity, and its number. A known id stands for its name."""
        if not self.reads_descriptions:
            raise BadInput("This model reads no descriptions. Leave the description out.")
        if not (description := description.strip()):
            raise BadInput("The description is empty. Write one, or leave it out.")
        if name in self.entities.numbers:
            name = self.entities.names[self.entities.numbers[name]]
        settings = self.model.settings
        is_enough = settings.text == "description" or f"{description} ".startswith(f"{name} ") or not name
        text = description if is_enough else f"{name}, {description}"
        name_ids, text_ids = token_ids(load_tokenizer(self.tokenizer), [name, text])
        if len(text_ids) > settings.max_length:
            log.warning("Only the first %d tokens of the description are read.", settings.max_length)
        row = {"id": name, "name": name, "text": text, "name_ids": name_ids[: settings.max_length]}
        row["token_ids"] = text_ids[: settings.max_length]
        entities = self.graph.entities
        return replace(self.graph, entities=entities.followed_by(pa.Table.from_pylist([row]))), len(entities)


def _among(triples: np.ndarray, answers: FilterIndex) -> np.ndarray:
    return answers.contains(
        Queries(triples[:, 0], triples[:, 1], np.zeros(len(triples), bool)), triples[:, 2]
    )
