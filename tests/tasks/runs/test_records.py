import json

import pytest

from kgmodels.errors import BadInput
from tasks.cleanup import Collector
from tasks.core.step import Step
from tasks.core.workspace import Workspace
from tasks.runs.records import Failure, RunRecord, StepRecord, find_run, list_runs
from tests.support.stages import run


def add_step(record, workspace):
    output = run(Step("graph", "graph", 1, {"run": record.run}, {}, lambda context: None), workspace)
    record.stages.append(
        StepRecord("graph", "graph", None, "ran", 0.1, str(output.path.relative_to(workspace.root)))
    )
    return output


def finished_run(workspace):
    with (record := RunRecord("graph", {"seed": 0})).running(workspace):
        add_step(record, workspace)
        record.failures.append(Failure("train transe", "no luck", False))
    return record, workspace.root / "runs" / f"{record.run}.json"


def test_unknown_fields_are_ignored_and_kept_when_the_record_is_saved_again(workspace):
    record, file = finished_run(workspace)
    stored = json.loads(file.read_bytes())
    for part in (stored, stored["stages"][0], stored["failures"][0]):
        part |= {"report": "a field named like a method", "later": {"nested": [1]}}
    file.write_text(json.dumps(stored))
    [found] = list_runs(workspace)
    assert found == record and found.report(workspace) is None
    found.settled = True
    found.save(workspace)
    assert json.loads(file.read_bytes()) == stored | {"settled": True}


@pytest.mark.parametrize(
    "garble",
    [
        lambda text: "",
        lambda text: text[:50],
        lambda text: "\0" * len(text),
        lambda text: "[]",
        lambda text: '{"recipe": "graph", "settings": {}}',
        lambda text: text.replace('"stages": [', '"stages": [3, '),
    ],
)
def test_a_damaged_record_is_named_and_hides_no_other_run(workspace, caplog, garble):
    (older, _), (newer, file) = finished_run(workspace), finished_run(workspace)
    file.write_text(garble(file.read_text()))
    assert list_runs(workspace) == [older] == [find_run(workspace, None)]
    assert caplog.text.count(f"{file} is damaged") == 1
    with pytest.raises(BadInput, match=rf"{newer.run}\.json is damaged\. Restore it, or delete it"):
        find_run(workspace, newer.run[:8])


def test_a_record_that_says_running_is_a_killed_runs_unless_its_lock_is_held(workspace):
    with (record := RunRecord("graph", {})).running(workspace):
        assert find_run(workspace, None).status == "running"
    record.status = "running"
    record.save(workspace)
    assert find_run(workspace, None).status == "killed"


def test_gc_spares_a_run_in_its_own_process_and_one_whose_record_is_unreadable(workspace):
    collector = Collector(Workspace(workspace.root), keep=0)
    with (record := RunRecord("graph", {})).running(workspace):
        output = add_step(record, workspace)
        assert collector.find() == []
    [garbage] = collector.find()
    (file := workspace.root / "runs" / f"{record.run}.json").write_bytes(b"")
    for act in (collector.find, lambda: collector.free(garbage)):
        with pytest.raises(BadInput, match=r"is damaged.*frees nothing"):
            act()
    assert output.path.is_dir()
    file.unlink()
    next(workspace.root.glob("keys/*")).write_bytes(b"")
    assert collector.free(garbage) and not output.path.exists()
