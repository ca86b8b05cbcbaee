"""What a power cut, a bad disk or a later release may leave in the step cache."""

import json
import os

import pytest

from kgmodels.errors import BadInput
from tasks.core import integrity
from tasks.core.cache import run_step
from tasks.core.checksums import FileStatus
from tasks.core.step import Resources, Step
from tasks.runs.records import StepRecord
from tests.support.stages import drops, rows, run
from tests.tasks.core.test_step import square, squares

GARBLED = [b"", b"\0" * 40, b'{"path": "sta', b"{}", b"null", b'{"path": 3, "counts": 3}', b"\xff\xfe\xfd"]
WEIGHTS = b"weights" * 100


@pytest.fixture
def built():
    return []


@pytest.fixture
def step(built):
    def train(context):
        built.append(context.out)
        (context.out / "weights").write_bytes(WEIGHTS)

    return Step("train", "model", 1, {}, {}, train)


@pytest.fixture
def large(monkeypatch):
    """Treats every output as too large to hash on each run, and lists the files that are hashed."""
    hashed, hash_file = [], integrity.hash_file
    monkeypatch.setattr(integrity, "MAX_REHASHED_BYTES", 0)
    monkeypatch.setattr(integrity, "hash_file", lambda file: hashed.append(file) or hash_file(file))
    return hashed


def zero(file):
    """Keeps the file's size and its modification time."""
    before = FileStatus.of(file)
    while FileStatus.of(file) == before:
        file.write_bytes(bytes(before.size))
        os.utime(file, ns=(before.modified_ns, before.modified_ns))


def record_of(output, workspace):
    return StepRecord("train", "model", "model", "ran", 0, str(output.path.relative_to(workspace.root)))


def add_field(file):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"from_a_later_release": [1]}))


@pytest.mark.parametrize("content", GARBLED)
def test_a_garbled_pointer_is_restored_without_running_the_step(workspace, step, built, caplog, content):
    first = run(step, workspace)
    [pointer] = workspace.root.glob("keys/*")
    intact = pointer.read_bytes()
    pointer.write_bytes(content)
    assert (run(step, workspace).path, len(built), pointer.read_bytes()) == (first.path, 1, intact)
    assert str(pointer) in caplog.text


@pytest.mark.parametrize("content", GARBLED)
def test_a_garbled_manifest_is_named_and_its_step_runs_again(workspace, step, built, content):
    first = run(step, workspace)
    (first.path / "manifest.json").write_bytes(content)
    with pytest.raises(BadInput, match=r"manifest\.json is missing or damaged\. Run the recipe again"):
        record_of(first, workspace).output(workspace)
    assert (run(step, workspace).manifest.digest, len(built)) == (first.manifest.digest, 2)


def test_unknown_fields_of_a_pointer_or_a_manifest_are_ignored(workspace, step, built):
    first = run(step, workspace)
    for file in [first.path / "manifest.json", *workspace.root.glob("keys/*")]:
        add_field(file)
    assert (run(step, workspace), len(built)) == (first, 1)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_zeroed_file_is_named_and_rebuilt(workspace, step, request, is_large):
    if is_large:
        request.getfixturevalue("large")
    first = run(step, workspace)
    zero(first.path / "weights")
    with pytest.raises(BadInput, match="weights is missing or damaged"):
        record_of(first, workspace).output(workspace)
    assert (run(step, workspace).path / "weights").read_bytes() == WEIGHTS


def test_a_large_file_is_hashed_only_once_after_its_status_changed(workspace, step, built, large):
    file = run(step, workspace).path / "weights"
    run(step, workspace)
    assert not large
    os.utime(file, (1, 1))
    for _ in range(2):
        run(step, workspace)
    assert (large, len(built)) == ([file], 1)


def test_silent_damage_is_found_when_a_reader_fails_and_then_rebuilt(workspace, step, large):
    def evaluate(context):
        context.facts["weights"] = (context.inputs["model"].path / "weights").read_bytes().index(b"w")

    first = run(step, workspace)
    zero(first.path / "weights")
    integrity.remember_intact(first, workspace)  # A failing disk changes no timestamp.
    reader = Step("evaluate", "task", 1, {}, {"model": step}, evaluate)
    with pytest.raises(BadInput, match="weights is missing or damaged"):
        run(reader, workspace)
    assert run(reader, workspace).manifest.facts == {"weights": 0}


def test_only_the_shards_with_a_damaged_marker_or_part_are_redone(workspace):
    worked = []

    def work(n):
        worked.append(n)
        if len(worked) == 6:
            raise KeyboardInterrupt
        return square(n)

    with pytest.raises(KeyboardInterrupt):
        run(squares(work), workspace)
    [folder] = workspace.root.glob("partial/*/scratch/squares")
    (folder / "done-000000.json").write_bytes(b"")
    add_field(folder / "done-000001.json")
    zero(folder / "squares/part-000002.parquet")
    # Format 1 lists no parts.
    (folder / "done-000003.json").write_text('{"counts": {"seen": 1}, "examples": {"seen": "3"}}')
    output = run(squares(work), workspace)
    assert worked[6:] == [0, 2, 5]
    assert ([row["n"] for row in rows(output, "squares")], drops(output)) == (
        [0, 1, 4, 9, 16, 25],
        {"seen": 6},
    )


def test_a_reruns_retry_resumes_and_a_new_rerun_starts_afresh(workspace):
    found, kills = [], []

    def train(context):
        checkpoint = context.scratch / "checkpoint"
        found.append(checkpoint.read_text() if checkpoint.exists() else None)
        checkpoint.write_text(context.origin["run"])
        if kills:
            raise kills.pop()

    def attempt(name, is_killed=False):
        kills.extend([RuntimeError("killed")] * is_killed)
        step = Step("train", "model", 1, {}, {}, train)
        try:
            return run_step(step, {}, workspace, Resources(), rerun=True, origin={"run": name})[1]
        except RuntimeError:
            return None

    assert [attempt("a"), attempt("b", True), attempt("c", True), attempt("c")] == [True, None, None, True]
    assert found == [None, None, None, "c"]
    assert attempt("c") is False
