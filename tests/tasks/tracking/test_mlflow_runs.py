"""What a run leaves in a real MLflow store, and what happens when that store has been tampered with."""

import os
import shutil
import sqlite3

import pytest

from flows.orchestration.prefect_server import prefect_server
from kgmodels.errors import BadInput
from tasks.core.workspace import Workspace
from tasks.tracking.descriptions import MAX_DESCRIPTION_LENGTH, describe_run
from tasks.tracking.server_urls import ServerUrls
from tasks.tracking.stores import check_store, mlflow_store
from tasks.tracking.tracker import Tracker, model_id
from tests.support.corpora import write_source
from tests.support.graph_runs import random_triples
from tests.support.trained_runs import recorded_run


def run_in(workspace, source, **models):
    settings = {"graph": {"path": str(source)}, "evaluate": {"tasks": ["link_prediction"]}}
    return recorded_run(workspace, tracked=True, models={"frequency": {}} | models, **settings)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_source(tmp_path_factory.mktemp("graph") / "source", [], triples=random_triples(150))


@pytest.fixture(scope="module")
def tracked(tmp_path_factory, source, encoders):
    """A workspace with a run, and the same run again from the cache."""
    workspace = Workspace(tmp_path_factory.mktemp("tracked"))
    kepler = {"encoder": str(encoders["bert"]), "max_steps": 2, "max_length": 16, "device": "cpu"}
    return workspace, *(run_in(workspace, source, kepler=kepler) for _ in range(2))


@pytest.fixture
def copy(tracked, tmp_path):
    return Workspace(shutil.copytree(tracked[0].root, tmp_path / "copy"))


def steps(tracker, record):
    found = tracker.client.search_runs([tracker.experiment], f"tags.`kgloom.run` = '{record.run}'")
    return {run.info.run_name: run for run in found}


def test_models_and_evaluations_can_be_compared(tracked, encoders):
    workspace, first, _ = tracked
    tracker = Tracker(workspace)
    uris = {step.model: step.mlflow_model for step in first.stages if step.stage == "train"}
    models = {name: tracker.client.get_logged_model(model_id(uri)) for name, uri in uris.items()}
    datasets = set()
    for name, model in models.items():
        [mrr] = {(m.value, m.dataset_name, m.dataset_digest) for m in model.metrics if m.key.endswith(".mrr")}
        assert mrr[0] == first.metrics[name]["link_prediction"]["mrr"]
        datasets.add(mrr[1:])
        parameters = steps(tracker, first)[f"evaluate {name} link_prediction"].data.params
        assert (parameters["model"], parameters["task"]) == (name, "link_prediction")
    assert [name for name, _ in datasets] == ["test split"]
    training = steps(tracker, first)["train kepler"].data.params
    assert training["encoder"] == models["kepler"].params["encoder"] == str(encoders["bert"])
    assert training["encoder_revision"] not in ("", training["encoder"])


def test_a_cached_training_links_to_the_run_with_its_curve(tracked):
    workspace, first, again = tracked
    tracker = Tracker(workspace)
    built, cached = (steps(tracker, record)["train kepler"] for record in (first, again))
    assert tracker.client.get_metric_history(built.info.run_id, "train_loss")
    pointer = cached.data.tags["mlflow.note.content"].splitlines()[0]
    assert built.info.run_id in pointer and "loss curves" in pointer
    assert "Cached" not in built.data.tags["mlflow.note.content"]


def test_a_long_description_starts_with_the_link_and_is_cut_between_lines():
    leaf = {"stage": "train", "digest": "0" * 64, "made_by": "r", "code": "1", "metric": None, "inputs": []}
    described = describe_run([leaf | {"step": f"train model {n}"} for n in range(500)], "r", "http://prefect")
    lines, whole = described.markdown.splitlines(), described.lineage.splitlines()
    assert len(whole) == 500 and len(described.markdown) <= MAX_DESCRIPTION_LENGTH
    assert lines[0].endswith("(http://prefect)")
    assert "lineage.txt" in lines[2] and "kgloom lineage r" in lines[2]
    assert [line.strip() for line in lines[4:]] == whole[: len(lines) - 4] != []


def test_a_run_goes_on_after_its_experiment_was_deleted(copy, source, tracked):
    before = Tracker(copy)
    before.client.delete_experiment(before.experiment)
    record, after = run_in(copy, source), Tracker(copy)
    assert after.client.get_experiment(after.experiment).name == "kgloom"
    assert steps(after, record)[record.title].info.status == "FINISHED"
    assert after.client.get_run(tracked[1].mlflow_run).info.lifecycle_stage == "deleted"


def test_the_experiments_name_comes_from_mlflows_variable_even_in_a_moved_workspace(
    copy, source, monkeypatch
):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "ontology refresh")
    record, client = run_in(copy, source), Tracker(copy).client
    assert (
        client.get_experiment(client.get_run(record.mlflow_run).info.experiment_id).name == "ontology refresh"
    )
    assert (
        client.get_experiment_by_name("kgloom").artifact_location == (copy.root / "mlflow/artifacts").as_uri()
    )


def test_a_truncated_store_is_named_and_the_remedy_works(copy, source):
    for file in copy.root.glob("mlflow/mlflow.db-*"):
        file.unlink()
    os.truncate(store := mlflow_store(copy), store.stat().st_size // 2)
    shutil.copy(store, copy.folder("prefect") / "prefect.db")
    with pytest.raises(BadInput, match=r"prefect\.db is damaged"), prefect_server(copy):
        pass
    with pytest.raises(BadInput, match=r"mlflow\.db is damaged.* move the folder .*mlflow away"):
        Tracker(copy)
    store.parent.rename(copy.root / "old")
    record = run_in(copy, source)
    assert {step.status for step in record.stages if step.stage != "report"} == {"cached"}


def test_a_zeroed_page_deep_in_a_store_is_found_by_the_thorough_check(tmp_path):
    with sqlite3.connect(store := tmp_path / "mlflow.db") as connection:
        connection.execute("CREATE TABLE runs (name)")
        connection.executemany("INSERT INTO runs VALUES (?)", [("run" * 100,)] * 100)
    check_store(store, thorough=True)
    store.write_bytes(store.read_bytes()[:-4096] + bytes(4096))
    with pytest.raises(BadInput, match="is damaged"):
        check_store(store, thorough=True)


@pytest.mark.parametrize("content", ["", "[]", '{"prefect": "http://127.0.0.1:1"'])
def test_damaged_ui_urls_give_the_default_ports(workspace, content):
    (workspace.folder() / "ui.json").write_text(content)
    assert ServerUrls.of(workspace) == ServerUrls("http://127.0.0.1:4200", "http://127.0.0.1:5000")
