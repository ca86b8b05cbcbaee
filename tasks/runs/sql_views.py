"""A run's tables as DuckDB views, for `kgloom sql`."""

import functools
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.sqltypes import BIGINT

from kgmodels.errors import BadInput
from tasks.core.database import Database
from tasks.core.step import Resources
from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord
from tasks.runs.selection import choose_run

DROPS = pa.schema(
    dict.fromkeys(["stage", "model", "task", "reason"], pa.string())
    | {"count": pa.int64(), "example": pa.string()}
)
MISTAKES_IN_QUERY = (
    duckdb.ParserException,
    duckdb.CatalogException,
    duckdb.BinderException,
    duckdb.DataError,
)


def _text(value: str, name: str) -> duckdb.Expression:
    return duckdb.ConstantExpression(value).alias(name)


def _create_views(database: Database, workspace: Workspace, record: RunRecord) -> list[str]:
    sources: dict[str, list[duckdb.DuckDBPyRelation]] = defaultdict(list)
    drops = []
    for step in record.stages:
        output = step.output(workspace)
        task = step.name if step.stage == "evaluate" else None
        drops += [
            {"stage": step.stage, "model": step.model, "task": task} | row for row in output.manifest.drops
        ]
        # A model folder's tables are copies of those beside its examples.
        for table in output.manifest.rows if step.stage != "train" else ():
            rows = database.parquet(output.path / table)
            if step.model:
                labels = [_text(step.model, "model"), *([_text(task, "task")] if task else [])]
                seed = [duckdb.ConstantExpression(step.seed).cast(BIGINT).alias("seed")] if task else []
                sources[table].append(rows.select(*labels, duckdb.StarExpression(), *seed))
            elif table == "exposure":
                # Each set of facts has its own, and they may overlap.
                sources[table] = [sources[table][0].union(rows).distinct() if sources[table] else rows]
            else:
                sources[table] = [rows]
    sources["drops"] = [database.connection.from_arrow(pa.Table.from_pylist(drops, DROPS))]
    for table, relations in sources.items():
        functools.reduce(duckdb.DuckDBPyRelation.union, relations).create_view(table)
    return sorted(sources)


def _tables_read(query: str) -> set[str]:
    """Return the tables that a SELECT statement reads. For any other statement, the set is empty."""
    read: set[str] = set()
    defined: set[str] = set()

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "BASE_TABLE" and not node["schema_name"]:
            read.add(node["table_name"].lower())
        defined.update(entry["key"].lower() for entry in node.get("cte_map", {}).get("map", ()))
        return node

    with duckdb.connect() as connection, suppress(RecursionError):
        [(tree,)] = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
        json.loads(tree, object_hook=visit)
    # Other names are files, or DuckDB's own views.
    return {name for name in read - defined if name.isidentifier() and not name.startswith("duckdb_")}


def run_for_query(workspace: Workspace, prefix: str | None, query: str) -> RunRecord:
    """Return the named run, or else the newest finished one that has the views that the query reads."""
    needed = _tables_read(query) - {"drops"}

    def has_views(record: RunRecord) -> bool:
        missing = set(needed)
        for step in record.stages:
            if missing and step.stage != "train":
                with suppress(BadInput):
                    missing -= step.manifest(workspace).rows.keys()
        return not missing

    return choose_run(workspace, prefix, "a view that the query reads", has_views)


@contextmanager
def query_run(workspace: Workspace, record: RunRecord, query: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run a user's query over the run's views, and yield the result for fetching."""
    with tempfile.TemporaryDirectory() as spill:
        database = Database(Resources(), Path(spill))
        views: list[str] = []
        try:
            views = _create_views(database, workspace, record)
            yield database.connection.execute(query)
        except duckdb.Error as error:
            if not isinstance(error, MISTAKES_IN_QUERY):
                # If a damaged file is the cause, this names it.
                for step in record.stages:
                    step.output(workspace, thorough=True)
            raise BadInput(f"{error}\nRun {record.run} ({record.status}) has: {', '.join(views)}.") from error
        finally:
            database.connection.close()
