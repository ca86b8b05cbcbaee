"""Writes a run's graph in Wikidata5M's layout."""

import filecmp
import logging
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgmodels.errors import BadInput
from kgmodels.runtime.durable import publish
from tasks.core.database import bounded_database
from tasks.core.settings import known_keys
from tasks.core.step import Resources
from tasks.core.workspace import Workspace
from tasks.readers.formula_guard import unguard_formula
from tasks.runs.records import RunRecord

NODE_QUERIES = {"entity": "entities", "relation": "relations", "text": "texts"}
BREAKS = r"[\t\r\n]+"
# An id that the reader of triple files may not take literally.
NEEDS_ESCAPING = rf"^[\"']|{BREAKS}"

log = logging.getLogger("kgloom")


def write_wikidata5m(workspace: Workspace, record: RunRecord, folder: Path) -> dict[str, int]:
    """Write the files, and return the number of rows in each.

    One folder can take both the transductive and the inductive split of a graph. Nothing is overwritten.
    """
    graph, split = (record.output_of(name, workspace) for name in ("graph", "split"))
    kind = "inductive" if split.manifest.settings["kind"] == "inductive" else "transductive"
    if split.manifest.settings["kind"] == "open_world" or "context" in split.manifest.facts["triples"]:
        raise BadInput(
            "Wikidata5M's layout has no place for this split. Set split.kind to transductive or inductive."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(dir=folder, prefix=".")
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}. Choose another folder.") from error
    resources = Resources.model_validate(known_keys(Resources, record.settings["resources"]))
    with staging as temporary, bounded_database(resources, Path(temporary, "spill")) as database:
        database.view("source_triples", graph.path / "triples")
        for table in ("triples", "entities", "relations"):
            database.view(table, split.path / table)
        counts = {}

        def write(
            name: str, to_lines: Callable[[pa.ListArray], list[str]], query: str, **values: str
        ) -> None:
            counts[file := f"wikidata5m_{name}.txt"] = 0
            with Path(temporary, file).open("w", encoding="utf-8", newline="\n") as out:
                for batch in database.stream(f"export_wikidata5m/{query}", **values):
                    lines = to_lines(batch["cells"])
                    out.writelines(f"{line}\n" for line in lines)
                    counts[file] += len(lines)

        write("all_triplet", _triple_lines, "all_triples")
        for name, query in NODE_QUERIES.items():
            write(name, _node_lines, query)
        for name in ("train", "valid", "test"):
            write(f"{kind}_{name}", _triple_lines, "triples", split=name)
        for file in counts:
            if (folder / file).exists() and not filecmp.cmp(folder / file, Path(temporary, file), False):
                raise BadInput(
                    f"{folder / file} is of another graph or split. Remove it, or choose another folder."
                )
        for file in counts:
            publish(Path(temporary, file), folder / file)
    if negatives := split.manifest.rows.get("negatives"):
        log.warning("%s triples that are labelled false are left out: the layout has none.", f"{negatives:,}")
    return counts


def _escaped(id: str) -> str:
    """Spell an id so that it reads back. Few need it, so other programs can read the files as plain text."""
    if unguard_formula(id) != id:
        id = f"'{id}"
    return '"' + id.replace('"', '""') + '"' if id.startswith('"') or re.search(BREAKS, id) else id


def _triple_lines(rows: pa.ListArray) -> list[str]:
    if pc.any(pc.match_substring_regex(rows.flatten(), NEEDS_ESCAPING)).as_py():
        return ["\t".join(map(_escaped, row)) for row in rows.to_pylist()]
    return pc.binary_join(rows, "\t").to_pylist()


def _node_lines(rows: pa.ListArray) -> list[str]:
    """Join each id and its texts. These files have no quoting, so a tab or line break becomes a space."""
    ids = pc.list_element(rows, 0)
    has_break = pc.match_substring_regex(ids, BREAKS)
    if skipped := ids.filter(has_break).to_pylist():
        log.warning(
            "The texts of %d ids are left out, since the ids hold tabs or line breaks: %r.",
            len(skipped),
            skipped[0],
        )
    flat = pa.ListArray.from_arrays(rows.offsets, pc.replace_substring_regex(rows.values, BREAKS, " "))
    return pc.binary_join(flat, "\t").filter(pc.invert(has_break)).to_pylist()
