"""Writes a run's graph in Wikidata5M's layout."""

import filecmp
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgmodels.errors import BadInput
from kgmodels.runtime.durable import publish
from tasks.core.database import bounded_database
from tasks.core.settings import known_keys
from tasks.core.step import Resources
from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord

SHARED = {"all_triplet": "all_triples", "entity": "entities", "relation": "relations", "text": "texts"}


def write_wikidata5m(workspace: Workspace, record: RunRecord, folder: Path) -> dict[str, int]:
    """Returns each file's lines. One folder can take both splits of one graph, but nothing is overwritten."""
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
        queries: dict[str, tuple[str, dict[str, str]]] = {
            name: (query, {}) for name, query in SHARED.items()
        } | {f"{kind}_{name}": ("triples", {"split": name}) for name in ("train", "valid", "test")}
        lines = {
            (file := f"wikidata5m_{name}.txt"): _write(
                Path(temporary, file), database.stream(f"export_wikidata5m/{query}", **values)
            )
            for name, (query, values) in queries.items()
        }
        for file in lines:
            if (folder / file).exists() and not filecmp.cmp(
                folder / file, Path(temporary, file), shallow=False
            ):
                raise BadInput(
                    f"{folder / file} is of another graph or split. Remove it, or choose another folder."
                )
        for file in lines:
            publish(Path(temporary, file), folder / file)
    return lines


def _write(file: Path, rows: pa.RecordBatchReader) -> int:
    """The layout has no quoting, so a tab or a line break within a cell becomes a space."""
    count = 0
    with file.open("w", encoding="utf-8", newline="\n") as out:
        for batch in rows:
            cells = batch["cells"]
            flat = pa.ListArray.from_arrays(
                cells.offsets, pc.replace_substring_regex(cells.values, r"[\t\r\n]+", " ")
            )
            out.writelines(f"{line}\n" for line in pc.binary_join(flat, "\t").to_pylist())
            count += len(batch)
    return count
