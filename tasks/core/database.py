"""Runs DuckDB over Parquet, in process. No database file exists, so none can be locked."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from kgmodels.runtime.disk_full import disk_full_error
from tasks.core.step import STAGES, Resources, ResumableError, StepContext
from tasks.core.tables import part_path, write_part

BATCH_SIZE = 2048


def _sql_file(name: str) -> str:
    return files("tasks.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@cache
def statements(file: str) -> dict[str, str]:
    """Return the statements of `sql/<file>.sql`, each under the name in its `-- name:` line."""
    _, *parts = re.split(r"^-- name: (\w+)\n", _sql_file(file), flags=re.MULTILINE)
    return {name: text.rstrip().removesuffix(";") for name, text in zip(parts[::2], parts[1::2], strict=True)}


def query_text(query: str) -> str:
    """Return the SQL of a query named as "file/statement"."""
    file, _, name = query.partition("/")
    return statements(file)[name]


class Database:
    """Runs the statements of `sql/` by name, with `$name` parameters bound from keywords."""

    def __init__(self, resources: Resources, spill: Path) -> None:
        self.connection = duckdb.connect(
            config={
                "memory_limit": f"{resources.memory_mb}MiB",
                "threads": resources.worker_count,
                "temp_directory": str(spill),
                "autoinstall_known_extensions": False,
            }
        )
        self.connection.execute(_sql_file("macros"))

    def parquet(self, *folders: Path) -> duckdb.DuckDBPyRelation:
        """Return the rows of one or more table folders."""
        # Unescaped, `a[1]/x.parquet` would read `a1/x.parquet`.
        patterns = [f"{glob.escape(str(folder))}/part-*.parquet" for folder in folders]
        return self.connection.read_parquet(patterns, hive_partitioning=False)

    def view(self, name: str, folder: Path) -> None:
        """Make a table folder a view."""
        self.parquet(folder).create_view(name, replace=True)

    def empty(self, name: str, columns: pa.Schema | dict[str, pa.DataType]) -> None:
        """Register a table with no rows, in place of one that this run lacks."""
        self.connection.register(name, pa.schema(columns).empty_table())

    def keep(self, table: str, query: str, /, **parameters: Any) -> None:
        """Store a query's result as a temporary table, which spills to disk if it must."""
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS\n{query_text(query)}", parameters)

    def define(self, view: str, query: str) -> None:
        """Make a query a view."""
        self.connection.execute(f"CREATE OR REPLACE VIEW {view} AS\n{query_text(query)}")

    def stream(self, query: str, /, **parameters: Any) -> pa.RecordBatchReader:
        """Return a query's result in batches. Read it to the end before running another query."""
        return self.connection.sql(query_text(query), params=parameters).to_arrow_reader(BATCH_SIZE)

    def rows(self, query: str, /, **parameters: Any) -> list[dict[str, Any]]:
        """Return a small result as dictionaries."""
        return self.stream(query, **parameters).read_all().to_pylist()

    def write(self, folder: Path, query: str, /, **parameters: Any) -> None:
        """Write a query's result as a table, and make it a view under the folder's name.

        The query must give a total order, so that the table's bytes are reproducible.
        """
        reader = self.stream(query, **parameters)
        write_part(part_path(folder), reader.schema, reader)
        self.view(folder.name, folder)


@contextmanager
def bounded_database(resources: Resources, spill: Path) -> Iterator[Database]:
    """Open a database within `resources.memory_mb`. Running out of it becomes an error with the remedy."""
    database = Database(resources, spill)
    try:
        yield database
    except duckdb.OutOfMemoryException as error:
        # DuckDB limits its spill folder to the disk's free space, and reports that limit as memory.
        if "max_temp_directory_size" in str(error):
            raise disk_full_error(spill) from error
        raise ResumableError(
            f"DuckDB needs more than its {resources.memory_mb} MB here. Raise resources.memory_mb."
        ) from error
    finally:
        database.connection.close()


@contextmanager
def open_database(context: StepContext) -> Iterator[Database]:
    """Open a database with every input's tables as views. Of two with one name, the later stage's wins."""
    with bounded_database(context.resources, context.scratch / "spill") as database:
        for output in sorted(context.inputs.values(), key=lambda output: STAGES.index(output.manifest.stage)):
            for table in output.manifest.rows:
                database.view(table, output.path / table)
        yield database


def count_drops(context: StepContext, database: Database, query: str, /, **parameters: Any) -> None:
    """Add the skipped records that a query lists as (reason, count, example) to the step's counts."""
    for row in database.rows(query, **parameters):
        context.drops.add(row["reason"], row["example"] or "", row["count"])
