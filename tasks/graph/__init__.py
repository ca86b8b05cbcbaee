"""The `graph` stage: entities, relations and triples, from a graph folder or else from infoboxes."""

import logging
from functools import partial
from pathlib import Path

from tasks.database import Database, count_drops, open_database
from tasks.fetch import fetch_source
from tasks.graph.reader import find_files, stage_files
from tasks.settings import Section
from tasks.stage import Build, Step
from tasks.workspace import Workspace

log = logging.getLogger("kgloom")


class GraphSettings(Section):
    path: str | None = None


def graph_step(settings: GraphSettings, parse: Step | None, workspace: Workspace) -> Step:
    inputs = {"parse": parse} if parse else {}
    files, skipped = find_files(settings.path) if settings.path else ({}, [])
    if files:
        inputs["graph"] = fetch_source("graph", list(files.values()), workspace).step
    roles = {role: file.name for role, file in files.items()}
    return Step("graph", "graph", 1, {"files": roles}, inputs, partial(_build, files, skipped))


def _build(files: dict[str, Path], skipped: list[Path], build: Build) -> None:
    for file in skipped:
        build.drops.add("file that is not part of the graph", file.name)
    with open_database(build) as database:
        for table, folder in stage_files(files, build.scratch).items():
            database.view(f"given_{table}", folder)
        _gather_corpus_entities(build, database)
        if files:
            database.keep("stated", "graph/given_triples")
        else:
            database.keep("infobox_statements", "graph/infobox_statements")
            count_drops(build, database, "graph/infobox_drops")
            database.keep("stated", "graph/infobox_triples")
            database.keep("given_types", "graph/infobox_types")
        count_drops(build, database, "graph/drops")
        database.write(build.out / "triples", "graph/triples")
        database.write(build.out / "relations", "graph/relations")
        database.write(build.out / "entities", "graph/entities")
        build.facts["has_splits"] = "train" in files
        if not database.rows("graph/any_triple"):
            log.warning("The corpus has no infobox links, so the graph is empty. Set graph.path to give one.")


def _gather_corpus_entities(build: Build, database: Database) -> None:
    query = "graph/corpus_entities" if "parse" in build.inputs else "graph/no_corpus_entities"
    database.keep("corpus_entities", query)
