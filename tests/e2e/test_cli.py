"""The installed command, with a real Prefect server and a real MLflow store."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from tasks.core.step import STAGES
from tests.support.cli_project import Project, having
from tests.support.corpora import agents, write_source


@pytest.fixture(scope="module")
def project(tmp_path_factory, encoders):
    return Project(tmp_path_factory.mktemp("project"), encoders["bert"])


@pytest.fixture(scope="module")
def first(project):
    return project.json("run", "recipe.yaml", "--set", "resources.workers=1")


def test_a_run_goes_through_every_stage_and_leaves_no_process(project, first):
    stages = dict.fromkeys(stage for stage, _ in having("ran", first))
    assert list(stages) == [stage for stage in STAGES if stage != "extract"]
    assert all((Path(stage["path"]) / "manifest.json").is_file() for stage in first["stages"])
    assert {model: list(tasks) for model, tasks in first["metrics"].items()} == {
        "linker": ["entity_linking"],
        "colake": ["wk_completion", "wk_completion_inductive", "wk_entity_completion"],
        "wklm": ["replacement_detection", "replacement_detection_matched"],
    }
    completion = first["metrics"]["colake"]["wk_completion"]
    assert 0 < completion["mrr_low"] <= completion["mrr"] <= completion["mrr_high"] <= 1
    assert first["notes"]["colake"]["wk_completion"]["too_few"]
    assert project.processes() == []
    assert not (project.folder / "mlruns").exists()


def test_both_stores_hold_every_stage(project, first):
    query = "SELECT name, state_name, task_inputs FROM task_run WHERE flow_run_id = ?"
    tasks = {name: rest for name, *rest in project.stored("prefect", query, first["prefect_run"])}
    query = """SELECT name, status, run_uuid FROM runs JOIN tags USING (run_uuid)
        WHERE key = 'mlflow.parentRunId' AND value = ?"""
    children = {name: rest for name, *rest in project.stored("mlflow", query, first["mlflow_run"])}
    assert tasks.keys() == children.keys()
    assert len(tasks) == len(first["stages"])
    assert {state for state, _ in tasks.values()} == {"Completed"}
    assert {status for status, _ in children.values()} == {"FINISHED"}
    assert len(json.loads(tasks["link"][1])["inputs"]) == 3

    def logged(table, child, columns="key, value"):
        return project.stored(
            "mlflow", f"SELECT {columns} FROM {table} WHERE run_uuid = ?", children[child][1]
        )

    assert ("max_steps", "4") in logged("params", "train wklm")
    assert ("rows.documents", 180) in logged("metrics", "parse")
    assert {("train_loss", step) for step in range(1, 5)} <= set(logged("metrics", "train wklm", "key, step"))
    mrr = first["metrics"]["colake"]["wk_completion"]["mrr"]
    assert ("mrr", mrr) in logged("metrics", "evaluate colake wk_completion")
    assert (
        len(project.stored("mlflow", "SELECT * FROM inputs WHERE destination_id = ?", children["link"][1]))
        == 3
    )
    assert list((project.workspace / "mlflow").glob(f"artifacts/{children['parse'][1]}/*/manifest.json"))


def test_sql_link_and_runs_answer_from_a_run(project, first):
    run = ("--run", first["run"][:8])
    query = """SELECT (SELECT count(*) FROM documents) AS documents,
        (SELECT count(*) FROM triples) AS triples,
        (SELECT avg(1 / rank) FROM ranks WHERE model = 'colake' AND task = 'wk_completion') AS mrr,
        (SELECT sum(count) > 0 FROM drops WHERE stage = 'examples') AS dropped,
        (SELECT count(*) > 0 FROM wk_graphs) AND (SELECT count(*) > 0 FROM replacements) AS examples"""
    mrr = pytest.approx(first["metrics"]["colake"]["wk_completion"]["mrr"])
    expected = {"documents": 180, "triples": 180, "mrr": mrr, "dropped": True, "examples": True}
    assert project.json("sql", query, *run) == [expected]
    assert "[red]x" in project.start("sql", "SELECT '[red]x'", *run).communicate()[0].splitlines()[-1]
    assert "mentions" in project.refusal("sql", "FROM nothing", *run)
    assert "No run has an id" in project.refusal("sql", "SELECT 1", "--run", "zz")

    [mention] = project.json("link", "😀 We saw New Delhi.", *run)
    assert mention.pop("score") > 0.5
    assert mention == {
        "start": 9,
        "stop": 18,
        "text": "New Delhi",
        "entity": "New Delhi",
        "name": "New Delhi",
    }
    assert first in project.json("runs")


def test_another_hash_seed_and_worker_count_give_the_same_files(project, first):
    again = project.json(
        "run", "recipe.yaml", "--set", "resources.workers=2", "--workspace", "other", hash_seed=7
    )

    def digests(answer):
        return [
            json.loads((Path(stage["path"]) / "manifest.json").read_text())["digest"]
            for stage in answer["stages"]
            # It names its run.
            if stage["stage"] != "report"
        ]

    assert having("cached", again) == []
    assert again["metrics"] == first["metrics"]
    assert digests(again) == digests(first)


def test_a_touched_source_reruns_nothing_and_a_setting_only_its_model(project, first):
    (project.folder / "source/corpus.jsonl").touch()
    answer = project.json("run", "recipe.yaml", "--set", "models.wklm.max_steps=2")
    assert having("ran", answer) == [("train", "wklm"), *[("evaluate", "wklm")] * 2, ("report", None)]
    query = "SELECT count(*) FROM task_run WHERE flow_run_id = ? AND state_name = 'Cached'"
    query += " AND name LIKE '% (cached)'"
    assert project.stored("prefect", query, answer["prefect_run"]) == [(len(having("cached", answer)),)]
    [(shown,)] = project.stored(
        "prefect", "SELECT parameters FROM flow_run WHERE id = ?", answer["prefect_run"]
    )
    assert json.loads(shown).items() >= {"recipe": "recipe.yaml", "until": "report"}.items()
    assert json.loads(shown)["settings"] == ["models.wklm.max_steps=2"]


def test_a_changed_source_reruns_all_that_depends_on_it(project, first):
    plan = ("run", "recipe.yaml", "--plan", "--models", "wklm")
    assert having("would run", project.json(*plan)) == [("report", None)]  # of one model, not of both
    documents, triples, types = agents()
    write_source(project.folder / "changed", documents, triples=triples[1:], types=types)
    answer = project.json(*plan, "--set", "graph.path=changed")
    assert having("cached", answer) == [("fetch", None), ("fetch", None), ("parse", None)]


def test_two_runs_at_once_and_a_rerun_whose_output_is_unchanged(project, first):
    commands = [("--rerun", "parse", "--until", "examples"), ("--until", "link", "--set", "seed=5")]
    processes = [project.start("run", "recipe.yaml", "--json", *flags) for flags in commands]
    rerun, reseeded = (json.loads(process.communicate()[0]) for process in processes)
    assert having("ran", rerun) == [("parse", None)]
    assert having("ran", reseeded) == [("split", None), ("link", None)]
    assert project.processes() == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_publishes_no_model(project, first, how):
    models = set(project.workspace.glob("stages/train/*"))
    endless = ("--set", "models.wklm.max_steps=null", "--set", "models.wklm.epochs=5000")
    with project.start("run", "recipe.yaml", "--models", "wklm", *endless) as process:
        next(line for line in process.stderr if "steps (cpu" in line)
        left = project.processes()
        assert len(left) == 2
        # Ctrl-C reaches the whole process group; a kill only the one process.
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        process.communicate(timeout=60)
    psutil.wait_procs(left, timeout=0 if how == signal.SIGINT else 8)
    assert project.processes() == []
    assert set(project.workspace.glob("stages/train/*")) == models


def test_bad_input_ends_with_status_2_and_a_failed_run_in_both_stores(project, first):
    (project.folder / "bad.jsonl").write_text('{"text": "fine"}\n{"text": \n')
    assert "bad.jsonl, line 2" in project.refusal(
        "run", "recipe.yaml", "--set", "corpus.path=bad.jsonl", "--json"
    )
    latest = project.json("runs")[0]
    assert latest["status"] == "failed"
    assert {stage["stage"] for stage in latest["stages"]} == {"fetch"}
    assert project.stored("mlflow", "SELECT status FROM runs WHERE run_uuid = ?", latest["mlflow_run"]) == [
        ("FAILED",)
    ]
    assert project.stored(
        "prefect", "SELECT state_name FROM flow_run WHERE id = ?", latest["prefect_run"]
    ) == [("Failed",)]


def test_the_quick_commands_and_their_mistakes(project):
    assert "Did you mean 'demo'?" in project.refusal("run", "dmeo")
    assert "Did you mean 'parse'?" in project.refusal("run", "recipe.yaml", "--until", "prase")
    assert "--columns cannot be" in project.refusal("inspect", "source", "--columns", "head,relation")
    found = project.json("inspect", "source")
    assert [found[key] for key in ("entities", "relations", "triples", "warnings")] == [68, 3, 180, []]
    assert found["first"] == [list(triple) for triple in agents()[1][:100]]
    assert "holds no run" in project.refusal("link", "Oslo", "--workspace", "empty")
    assert {recipe["name"] for recipe in project.json("recipes")} >= {"aligned", "demo", "wikipedia", "umls"}
