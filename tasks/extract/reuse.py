"""Takes a document's rows from an earlier output, if that has a document with the same content."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb

from tasks.core.cache import find
from tasks.core.database import Database
from tasks.core.step import MANIFEST, Manifest, Output, StepContext
from tasks.core.workspace import Workspace, read_intact

MAX_EARLIER = 5


def earlier_outputs(workspace: Workspace, stage: str, role: str, digest: str) -> list[Output]:
    """Return the stage's newest intact outputs whose input `role` had this digest."""
    files = sorted(
        workspace.root.glob(f"stages/{stage}/*/{MANIFEST}"), key=lambda file: -file.stat().st_mtime_ns
    )
    manifests = filter(None, (read_intact(file, Manifest) for file in files))
    keys = [
        one.key
        for one in manifests
        if "fingerprints" in one.rows and one.inputs.get(role, {}).get("digest") == digest
    ]
    return list(filter(None, (find(workspace, key) for key in keys[:MAX_EARLIER])))


class Reuse:
    """Gathers a step's rows. The table `pending` holds the documents that nothing earlier had.

    It needs the view `fingerprints`: each document's id, and a hash of its content.
    """

    def __init__(self, database: Database, tables: Sequence[str]) -> None:
        self.database = database
        self.found: dict[str, list[duckdb.DuckDBPyRelation]] = {table: [] for table in tables}
        database.keep("pending", "extract/all_pending")

    def take(self, folder: Path, fingerprints: str | None = None) -> None:
        """Reuse rows from the folder. `fingerprints` names a table to use in place of the folder's own."""
        database = self.database
        source = (
            database.connection.table(fingerprints)
            if fingerprints
            else database.parquet(folder / "fingerprints")
        )
        source.create_view("earlier_fingerprints", replace=True)
        database.keep("matched", "extract/matched")
        for table, found in self.found.items():
            database.view("earlier_rows", folder / table)
            database.keep(name := f"reused_{table}_{len(found)}", "extract/reused_rows")
            found.append(database.connection.table(name))
        database.keep("pending", "extract/still_pending")

    @property
    def pending(self) -> Mapping[str, int | str]:
        """The `count` of pending documents, and a `digest` that names their shards."""
        return self.database.rows("extract/pending_digest")[0]

    def publish(self, context: StepContext, fresh: Path | None) -> None:
        """Write each table from the reused rows and those in the folder `fresh`."""
        for table, found in self.found.items():
            rows, *others = [*found, *([self.database.parquet(fresh / table)] if fresh else [])]
            for other in others:
                rows = rows.union(other)
            rows.create_view("all_rows", replace=True)
            self.database.write(context.out / table, "extract/in_order")
