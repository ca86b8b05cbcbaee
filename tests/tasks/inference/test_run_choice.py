"""Which run, and which registered version, a command reads when the user names none."""

import shutil
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from kgmodels.errors import BadInput
from tasks.runs.records import RunRecord
from tasks.tracking.registry import register
from tasks.tracking.tracker import Tracker
from tests.support.corpora import write_source
from tests.support.graph_runs import TRANSE
from tests.support.trained_runs import command, recorded_run

PREDICT = ("predict", "--head", "a", "--relation", "likes", "--top", 1, "--model")


@pytest.fixture
def kgloom(workspace, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return command(workspace, capsys)


@pytest.fixture
def run(tmp_path, workspace):
    def make(favourite, models=None, tracked=False):
        """A run whose `frequency` model answers `favourite`. The validation triple asks for "tea"."""
        train = [(fan, "likes", favourite) for fan in "bcd"] + [("a", "knows", "b"), ("b", "knows", "tea")]
        tables = {"train": train, "valid": [("a", "likes", "tea")], "test": [("c", "knows", "d")]}
        graph = {"path": str(write_source(tmp_path / favourite, [], **tables))}
        evaluate = {"tasks": ["link_prediction"]}
        models = models or {"frequency": {}}
        return recorded_run(workspace, tracked=tracked, graph=graph, models=models, evaluate=evaluate)

    return make


@contextmanager
def newer_run(workspace, like, stages):
    """A run in progress that has got through some of the stages of another."""
    record = RunRecord("refresh", like.settings, stages=[s for s in like.stages if s.stage in stages])
    with suppress(InterruptedError), record.running(workspace):
        yield record


def test_a_running_or_failed_run_is_skipped_and_named(run, workspace, kgloom, caplog):
    finished = run("tea")
    with newer_run(workspace, finished, ["fetch", "graph"]) as newer:
        assert kgloom(*PREDICT, "frequency")[0]["entity"] == "tea"
        assert f"Using run {finished.run} " in caplog.text
        assert f"{newer.run}, is still running" in caplog.text
        raise InterruptedError
    assert kgloom(*PREDICT, "frequency")[0]["entity"] == "tea"
    assert f"{newer.run}, failed" in caplog.text
    assert kgloom("sql", "SELECT count(*) AS n FROM ranks") == [{"n": 2}]
    assert kgloom("dataset", "out")["files"]["wikidata5m_transductive_train.txt"] == 5
    assert kgloom("job", "--model", "frequency", "bundle")["run"] == finished.run
    assert kgloom("sql", "SELECT count(*) AS n FROM triples", "--run", newer.run) == [{"n": 7}]
    with pytest.raises(BadInput, match=f"run {newer.run} has trained no model"):
        kgloom(*PREDICT, "frequency", "--run", newer.run)


def test_a_finished_run_that_lacks_the_model_or_the_view_is_skipped(run, workspace, kgloom, caplog):
    older = run("tea")
    newer = run("jam", {"transe": TRANSE})
    kgloom(*PREDICT, "transe")
    assert not caplog.text
    assert kgloom(*PREDICT, "frequency")[0]["entity"] == "tea"
    assert f"Using run {older.run} " in caplog.text
    assert f"{newer.run}, lacks the model 'frequency'" in caplog.text
    with newer_run(workspace, older, ["fetch", "graph"]):
        pass
    query = "WITH r AS (FROM ranks) SELECT DISTINCT model FROM r JOIN triples USING (head)"
    assert kgloom("sql", query) == [{"model": "transe"}]
    assert kgloom("sql", "SELECT id FROM entities WHERE id = 'jam'") == []


def test_a_failed_run_serves_when_no_finished_one_can(run, workspace, kgloom, caplog):
    only = run("tea")
    replace(only, status="failed").save(workspace)
    assert kgloom("sql", "SELECT count(*) AS n FROM triples") == [{"n": 7}]
    assert kgloom(*PREDICT, "frequency")[0]["entity"] == "tea"
    assert f"Using run {only.run}, which failed" in caplog.text


def test_the_champion_answers_though_a_newer_run_lost_to_it(run, workspace, kgloom, tmp_path):
    with pytest.raises(BadInput, match="has no registry"):
        kgloom(*PREDICT, "@champion")

    def registered(record, name):
        [training] = [step for step in record.stages if step.stage == "train"]
        model, split = training.output(workspace), record.output_of("split", workspace)
        register(Tracker(workspace).client, name, training.mlflow_model, model, split)
        return model.path

    champion, loser = run("tea", tracked=True), run("jam", tracked=True)
    folder = registered(champion, "drinks")
    registered(loser, "drinks")
    assert kgloom(*PREDICT, "frequency")[0]["entity"] == "jam"
    expected = kgloom(*PREDICT, "frequency", "--run", champion.run)
    assert kgloom(*PREDICT, "@champion") == expected
    kgloom("export", "--model", "@champion", "out")
    assert champion.run in (tmp_path / "out/README.md").read_text()

    registered(loser, "spreads")
    # As on another machine, which shares only the registry.
    shutil.rmtree(folder)
    assert kgloom(*PREDICT, "drinks@champion") == expected
    for model, message in {
        "@champion": "one of: drinks@champion, spreads@champion",
        "drink@champion": "Did you mean 'drinks'",
        "drinks@champ": "Did you mean 'champion'",
    }.items():
        with pytest.raises(BadInput, match=message):
            kgloom(*PREDICT, model)
