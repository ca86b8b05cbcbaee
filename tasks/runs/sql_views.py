"""A run's tables as DuckDB views, for `kgloom sql`."""

import functools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb.sqltypes import BIGINT

from kgmodels.errors import BadInput
from tasks.core.database import Database
from tasks.core.step import Resources
from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord

DROPS = pa.schema(
    dict.fromkeys(["stage", "model", "task", "reason"], pa.string())
    | {"count": pa.int64(), "example": pa.string()}
)


def _text(value: str, name: str) -> duckdb.Expression:
    return duckdb.ConstantExpression(value).alias(name)


def _create_views(database: Database, workspace: Workspace, record: RunRecord) -> list[str]:
    sources: dict[str, list[duckdb.DuckDBPyRelation]] = defaultdict(list)
    drops = []
    for stage in record.stages:
        output = stage.output(workspace)
        task = stage.name if stage.stage == "evaluate" else None
        drops += [
            {"stage": stage.stage, "model": stage.model, "task": task} | row for row in output.manifest.drops
        ]
        # A model folder's tables are copies of those beside its examples.
        for table in output.manifest.rows if stage.stage != "train" else ():
            rows = database.parquet(output.path / table)
            if stage.model:
                labels = [_text(stage.model, "model"), *([_text(task, "task")] if task else [])]
                seed = [duckdb.ConstantExpression(stage.seed).cast(BIGINT).alias("seed")] if task else []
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


@contextmanager
def query_run(workspace: Workspace, record: RunRecord, query: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """The user's own query, ready to be fetched."""
    with tempfile.TemporaryDirectory() as spill:
        database = Database(Resources(), Path(spill))
        views = _create_views(database, workspace, record)
        try:
            yield database.connection.execute(query)
        except duckdb.Error as error:
            raise BadInput(f"{error}\nRun {record.run} ({record.status}) has: {', '.join(views)}.") from error
        finally:
            database.connection.close()
