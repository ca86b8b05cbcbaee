"""A write that finds no room is one error, whoever made it. A limit on file size stands in for the disk."""

import errno
import resource
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import torch
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

from kgmodels.errors import BadInput
from kgmodels.jobs.train import TrainingJob
from tasks.core.database import open_database
from tasks.core.job_runner import run_job
from tasks.core.shards import ShardResult, _commit
from tasks.core.step import Step
from tasks.core.tables import write_table
from tests.support.graph_models import write_examples
from tests.support.stages import run

LIMIT = 200_000
NOISE = np.random.default_rng(0).random(LIMIT)
SORT = "CREATE TEMP TABLE t AS SELECT hash(range) AS n FROM range(5000000)"


@contextmanager
def no_room():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, before[1]))
    try:
        with pytest.raises(OSError) as caught:
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caught.value.errno == errno.ENOSPC


def spill(context, *settings):
    with open_database(context) as database:
        for statement in ("SET memory_limit = '10MB'", *settings, SORT):
            database.connection.execute(statement)


def wrapped(context):
    try:
        Path("/dev/full").write_text("x")
    except OSError as error:
        raise BadInput("The encoder cannot be loaded.") from error


WRITERS = {
    "arrow": lambda context: write_table(context.out / "table", pa.table({"n": NOISE})),
    "safetensors": lambda context: save_file({"n": NOISE}, context.out / "weights"),
    "numpy": lambda context: np.save(context.out / "scores.npy", NOISE),
    "torch": lambda context: torch.save(torch.tensor(NOISE), context.out / "weights"),
    "tokenizers": lambda context: Tokenizer(models.WordLevel({str(n): n for n in range(20_000)})).save(
        str(context.out / "tokenizer.json")
    ),
    "duckdb": lambda context: duckdb.connect().sql("FROM range(200000)").write_csv(str(context.out / "rows")),
    "duckdb's spill": spill,
    "duckdb's limit on spill": lambda context: spill(context, "SET max_temp_directory_size = '1KB'"),
    "a refusal that it caused": wrapped,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_each_librarys_error_becomes_enospc_and_only_the_scratch_folder_stays(workspace, writer):
    with no_room():
        run(Step("graph", "graph", 1, {}, {}, WRITERS[writer]), workspace)
    assert [path.name for path in workspace.root.glob("partial/*/*")] == ["scratch"]


def test_a_shard_worker_raises_enospc_itself_and_leaves_no_part(tmp_path):
    with no_room():
        _commit(lambda shard: ShardResult({"table": pa.table({"n": shard})}), NOISE, tmp_path, 0)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_training_child_reports_it_with_no_traceback(workspace, tmp_path, capfd):
    write_examples(tmp_path / "examples")
    settings = {"dimension": 10_000, "epochs": 1, "device": "cpu"}
    job = TrainingJob("transe", settings, 0, "", "", str(tmp_path / "examples"), "model", 0)
    with no_room():
        run(Step("train", "transe", 1, {}, {}, lambda context: run_job(context, job, "transe")), workspace)
    assert "Traceback" not in capfd.readouterr().err
