"""The `graph` stage: entities, relations and triples, from a graph's files or else from infoboxes."""

import logging
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from tasks.database import open_database
from tasks.fetch import fetch_source
from tasks.graph.build import build_graph
from tasks.graph.layouts import GraphFiles, find_files
from tasks.graph.settings import GraphSettings
from tasks.stage import Build, Resources, Step
from tasks.workspace import Workspace

__all__ = ["GraphSettings", "graph_step", "inspect_graph"]

FIRST_TRIPLES = 100

log = logging.getLogger("kgloom")


def graph_step(settings: GraphSettings, parse: Step | None, workspace: Workspace) -> Step:
    inputs = {"parse": parse} if parse else {}
    source = GraphFiles({}, [])
    if settings.path:
        source = find_files(settings)
        inputs["graph"] = fetch_source("graph", list(source.by_role.values()), workspace).step
    keyed = settings.model_dump(include={"format", "columns"}) | {"roles": list(source.by_role)}
    return Step("graph", "graph", 1, keyed, inputs, partial(_build, settings, source))


def _build(settings: GraphSettings, source: GraphFiles, build: Build) -> None:
    with open_database(build) as database:
        for warning in build_graph(settings, source, build, database):
            log.warning("%s", warning)


def inspect_graph(settings: GraphSettings) -> dict[str, Any]:
    """What the stage would make of a source. Nothing is kept."""
    source = find_files(settings)
    with tempfile.TemporaryDirectory() as folder:
        build = Build({}, Path(folder, "out"), Path(folder), Resources(), lambda metrics, step: None)
        with open_database(build) as database:
            warnings = build_graph(settings, source, build, database)
            first = database.rows("graph/first_triples", limit=FIRST_TRIPLES)
            return database.rows("graph/summary")[0] | {
                "splits": {
                    row["split"]: row["count"] for row in database.rows("graph/splits") if row["split"]
                },
                "first": [list(row.values()) for row in first],
                "files": {role: str(file) for role, file in source.by_role.items()},
                "drops": build.drops.rows(),
                "warnings": warnings,
            }
