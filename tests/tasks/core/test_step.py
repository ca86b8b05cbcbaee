import json
import os

import pyarrow as pa
import pytest

from kgmodels.errors import BadInput
from tasks.core.cache import run_step
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult, publish_parts, run_shards, text_shards
from tasks.core.step import Resources, Step
from tasks.core.tables import write_part, write_table
from tasks.core.workspace import Workspace
from tasks.fetch.local import list_files
from tests.support.stages import drops, rows, run


def numbers(values, settings=None, inputs=None):
    def write(context):
        write_table(context.out / "numbers", pa.table({"n": values}))
        context.drops.add("odd", "3", 2)

    return Step("parse", "numbers", 1, settings or {}, inputs or {}, write)


def test_an_output_has_a_manifest_and_is_reused(workspace):
    first, built = run_step(numbers([1, 2], {"size": 2}), {}, workspace, Resources())
    again, built_again = run_step(numbers([9], {"size": 2}), {}, workspace, Resources(workers=5))
    assert (built, built_again, again.path) == (True, False, first.path)
    manifest = json.loads((first.path / "manifest.json").read_text())
    assert manifest["format"] == 1
    assert manifest["settings"] == {"size": 2}
    assert manifest["rows"] == {"numbers": 2}
    assert manifest["drops"] == [{"reason": "odd", "count": 2, "example": "3"}]


def test_a_rerun_repoints_the_key_and_overwrites_nothing(workspace):
    old = run(numbers([1]), workspace)
    new, _ = run_step(numbers([2]), {}, workspace, Resources(), rerun=True)
    assert rows(old, "numbers") == [{"n": 1}]
    assert run(numbers([3]), workspace).path == new.path != old.path


def test_a_later_step_follows_its_inputs_content_not_their_settings(workspace):
    def later(values, size):
        return run(numbers([0], inputs={"source": numbers(values, {"size": size})}), workspace).path

    assert later([1], 1) == later([1], 2) != later([7], 3)


@pytest.mark.parametrize("error", [BadInput("bad"), OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_step_publishes_nothing(workspace, error):
    def fail(context):
        write_table(context.out / "half", pa.table({"n": [1]}))
        raise error

    with pytest.raises(type(error)):
        run(Step("parse", "numbers", 1, {}, {}, fail), workspace)
    assert not list(workspace.root.glob("stages/*/*"))
    assert run(numbers([1]), workspace).manifest.rows == {"numbers": 1}


@pytest.mark.parametrize("name", ["numbers/part-000000.parquet", "manifest.json"])
@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 10)])
def test_a_damaged_file_is_named_and_rebuilt(workspace, caplog, name, harm):
    damaged = run(numbers([1]), workspace).path / name
    harm(damaged)
    assert rows(run(numbers([1]), workspace), "numbers") == [{"n": 1}]
    assert str(damaged) in caplog.text


def test_a_newer_workspace_is_refused(tmp_path):
    (tmp_path / "workspace.json").write_text('{"format": 99}')
    with pytest.raises(BadInput, match="format 99"):
        Workspace(tmp_path)


def test_a_missing_source_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"corpus.path: .*nothing.xml does not exist"):
        list_files(str(tmp_path / "nothing.xml"), "corpus.path")


def test_a_part_does_not_depend_on_how_its_batches_were_cut(tmp_path):
    table = pa.table({"n": list(map(str, range(1000)))})
    for size in (7, 1000):
        write_part(tmp_path / str(size), table.schema, table.to_batches(size), group_rows=300)
    assert (tmp_path / "7").read_bytes() == (tmp_path / "1000").read_bytes()


def test_text_shards_keep_every_row_in_order():
    table = pa.table({"text": [f"{n:04}" for n in range(1000)]})
    shards = [shard for shard, _ in text_shards(table.to_reader(33), characters=1200)]
    assert [len(shard) for shard in shards] == [300, 300, 300, 100]
    assert pa.concat_tables(shards) == table


def square(n):
    lost = Drops()
    lost.add("seen", str(n))
    return ShardResult({"squares": pa.table({"n": [n * n]})}, lost)


def squares(work):
    def build_squares(context):
        folder = run_shards(context, "squares", work, ((n, 1) for n in range(6)), 6, "numbers")
        publish_parts(folder / "squares", context.out / "squares")

    return Step("parse", "squares", 1, {}, {}, build_squares)


def test_the_worker_count_changes_nothing(tmp_path):
    one, two = (run(squares(square), Workspace(tmp_path / str(n)), workers=n).manifest for n in (1, 2))
    assert (one.digest, one.drops) == (two.digest, two.drops)


def test_finished_shards_survive_a_crash(workspace):
    worked = []

    def work(n):
        worked.append(n)
        if len(worked) == 4:
            raise OSError("disk full")
        return square(n)

    with pytest.raises(OSError, match="disk full"):
        run(squares(work), workspace)
    output = run(squares(work), workspace)
    assert worked == [0, 1, 2, 3, 3, 4, 5]
    assert [row["n"] for row in rows(output, "squares")] == [0, 1, 4, 9, 16, 25]
    assert drops(output) == {"seen": 6}


def test_a_workspace_inside_a_source_folder_is_not_read(workspace, tmp_path):
    run(numbers([1]), workspace)
    (tmp_path / "a.txt").write_text("text")
    assert list_files(str(tmp_path), "corpus.path") == [tmp_path / "a.txt"]
