"""Runs stages and reads their tables, without Prefect or MLflow."""

import pyarrow.parquet as pq

from tasks.core.cache import produce_with_inputs
from tasks.core.step import Resources


def run(step, workspace, workers=1):
    return produce_with_inputs(step, workspace, Resources(workers=workers))


def rows(output, table):
    return [
        row for part in sorted((output.path / table).iterdir()) for row in pq.read_table(part).to_pylist()
    ]


def drops(output):
    return {row["reason"]: row["count"] for row in output.manifest.drops}
