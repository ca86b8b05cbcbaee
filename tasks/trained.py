"""A trained model, from a run or from a model folder, with the graph that it can be asked about."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from safetensors import SafetensorError

from kgmodels.errors import BadInput, nearest
from kgmodels.folder import load_model
from kgmodels.graph import Graph, Nodes
from kgmodels.graph_model import GraphModel
from kgmodels.model import Model
from kgmodels.names import find_node, matches, name_of
from tasks.database import Database
from tasks.drops import Drops
from tasks.encoders import load_tokenizer
from tasks.evaluate.held_out import READ
from tasks.examples.triples import NODES, NUMBERS, node_batches, number_nodes
from tasks.runs import find_run, list_runs
from tasks.stage import Output, Resources
from tasks.workspace import Workspace

log = logging.getLogger("kgloom")


@contextmanager
def _database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory() as spill:
        database = Database(Resources(), Path(spill))
        with closing(database.connection):
            yield database


@dataclass
class Trained:
    name: str
    """As the user gave it."""
    folder: Path
    model: Model
    split: Output | None = None
    """Of its run, if it was opened from one."""

    @cached_property
    def graph(self) -> Graph:
        """A graph model's own nodes and, with a run, the held-out ones as the evaluator reads them."""
        assert isinstance(self.model, GraphModel)
        if not self.split:
            return self.model.graph
        with _database() as database:
            for table in self.split.manifest.rows:
                database.view(table, self.split.path / table)
            number_nodes(database, READ["test"])
            entities, relations = (self._nodes(database, kind, Drops()) for kind in ("entities", "relations"))
        return Graph(entities, relations, self.model.graph.triples)

    def entity(self, text: str) -> int:
        hint = "" if self.split else "A model folder holds only the entities of its training triples."
        return find_node(self.graph.entities, text, "entity", hint)

    def relation(self, text: str) -> int:
        return find_node(self.graph.relations, text, "relation")

    def described(self, entity: str, description: str) -> tuple[Graph, int]:
        """The graph with one more entity, and its number. `entity` is a known one, or a new name."""
        if getattr(self.model.settings, "text", "name") == "name":
            raise BadInput(f"The model '{self.name}' reads no descriptions. Leave --description out.")
        known = self.graph.entities
        rows = matches(known, entity)
        row = {"id": entity, "name": entity, "description": description}
        if len(rows) == 1:
            row |= {"id": known.table["id"][rows[0]].as_py(), "name": name_of(known, rows[0])}
        drops = Drops()
        with _database() as database:
            database.connection.register("entities", pa.Table.from_pylist([row]))
            database.connection.register(NUMBERS["entities"], pa.table({"id": [row["id"]], "number": [0]}))
            new = self._nodes(database, "entities", drops)
        for reason, count in drops.counts.items():
            log.warning("Not all of the description is read: %s (%d).", reason, count)
        entities = Nodes(pa.concat_tables([known.table.cast(NODES), new.table]))
        return replace(self.graph, entities=entities), len(known)

    def _nodes(self, database: Database, kind: str, drops: Drops) -> Nodes:
        assert isinstance(self.model, GraphModel)
        request = self.model.examples(self.model.settings)
        tokenizer = load_tokenizer(self.folder / "encoder" / "tokenizer.json") if request.text else None
        return Nodes(pa.Table.from_batches(node_batches(database, kind, request, tokenizer, drops), NODES))


def open_trained(workspace: Workspace, name: str, run: str | None = None) -> Trained:
    """The run's model of this name (of several seeds, the first); or else, without `run`, a model folder."""
    folder = Path(name)
    record = find_run(workspace, run) if run else next(iter(list_runs(workspace)), None)
    stages = record.stages if record else []
    trainings = {str(stage.model): stage for stage in reversed(stages) if stage.stage == "train"}
    if name in trainings:
        folder = trainings[name].output(workspace).path
        split = next(stage for stage in stages if stage.stage == "split")
        return Trained(name, folder, load_model(folder), split.output(workspace))
    if not os.path.isfile(folder / "model.json"):  # noqa: PTH113  Unlike Path's, it never raises.
        where = (
            f"run {record.run} has trained no model of that name. {nearest(name, trainings)}"
            if record
            else f"{workspace.root} holds no run. Start one with `kgloom run`, or name another --workspace."
        )
        raise BadInput(f"--model: '{name}' is not a folder with a model.json, and {where}")
    if run:
        raise BadInput(f"--model: '{name}' is a model folder, which belongs to no run. Leave --run out.")
    try:
        return Trained(name, folder, load_model(folder))
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise BadInput(f"The model folder {folder} is damaged or of another version: {error!r}.") from error
