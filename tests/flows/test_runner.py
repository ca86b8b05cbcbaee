"""The loop over steps, on toy steps."""

import errno
import sqlite3

import pytest

from flows.execution.disk_reserve import disk_reserve
from flows.execution.runner import Observer, Runner, with_inputs
from flows.orchestration.retries import is_transient
from kgmodels.errors import BadInput
from tasks.core.step import Step


def step(stage, name, error=None, **inputs):
    def build(context):
        if error:
            raise error
        (context.out / "name").write_text(name)

    return Step(stage, name, 1, {}, inputs, build)


class Diary(Observer):
    def __init__(self, name, events):
        self.name, self.events = name, events

    def wrap(self, call, execute):
        self.events.append(f"{self.name} enters {call.label}")
        result = execute(call)
        self.events.append(f"{self.name} leaves")
        return result

    def step_finished(self, call, result):
        self.events.append(f"{self.name} sees {result.record.status}")

    def step_failed(self, call, error):
        self.events.append(f"{self.name} sees {error}")


def statuses(runner):
    return [(done.record.label, done.record.status) for done in runner.results.values()]


def test_the_first_observer_is_the_outermost_and_a_second_runner_finds_the_cache(workspace):
    for status in ("ran", "cached"):
        events = []
        Runner(workspace, observers=[Diary("a", events), Diary("b", events)]).output(step("graph", "graph"))
        wrapped = ["a enters graph", "b enters graph", "b leaves", "a leaves"]
        assert events == [*wrapped, f"a sees {status}", f"b sees {status}"]


def test_a_step_that_two_others_need_comes_once_and_first():
    graph = step("graph", "graph")
    split, link = step("split", "split", graph=graph), step("link", "link", graph=graph)
    report = step("report", "report", link=link, split=split)
    assert with_inputs(report) == [graph, link, split, report]


def test_a_models_failure_skips_only_the_steps_that_need_it(workspace):
    split = step("split", "split")
    bad, good = step("train", "bad", BadInput("diverged"), split=split), step("train", "good", split=split)
    evaluations = {step("evaluate", "mrr", model=model): model.name for model in (bad, good)}
    runner = Runner(workspace, observers=[Diary("a", events := [])])
    runner.run({split: None, bad: "bad", good: "good"} | evaluations)
    assert [label for label, _ in statuses(runner)] == ["split", "train good", "evaluate good mrr"]
    assert list(runner.errors) == [bad] and "a sees diverged" in events
    with pytest.raises(BadInput, match="no rows"):
        runner.run({step("graph", "graph", BadInput("no rows")): None})


def test_a_rerun_builds_a_step_that_two_models_share_once(workspace):
    shared = {step("examples", "triples"): model for model in "ab"}
    Runner(workspace).run(shared)
    runner = Runner(workspace, rerun="examples")
    runner.run(shared)
    assert statuses(runner) == [("examples a", "ran"), ("examples b", "cached")]


def full_store():
    """The error that SQLite really raises, wrapped as a library would."""
    connection = sqlite3.connect(":memory:")
    connection.execute("PRAGMA max_page_count = 1")
    try:
        connection.execute("CREATE TABLE runs (id)")
    except sqlite3.OperationalError as cause:
        error = ConnectionError("The store is unavailable.")
        error.__cause__ = cause
        return error


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), full_store()])
def test_a_full_disk_ends_the_run_at_once_and_frees_room_to_record_that(workspace, error):
    with disk_reserve(workspace) as reserve:
        runner = Runner(workspace, observers=[reserve])
        runner.output(step("split", "split"))
        assert not reserve.file.closed
        with pytest.raises(OSError) as raised:
            runner.run({step("train", "a", error): "a", step("train", "b"): "b"})
        assert reserve.file.closed
    assert statuses(runner) == [("split", "ran")]
    assert not is_transient(raised.value) and is_transient(ConnectionError())
