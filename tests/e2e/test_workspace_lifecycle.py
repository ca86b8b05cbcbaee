"""One workspace through its life: the UIs, faults, `gc` and a move. The tests build on one another."""

import os
import re
import signal
import socket
import time
from datetime import datetime
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.cli_project import Project, eventually, having

RECIPE = """
graph: {path: source}
evaluate: {tasks: [link_prediction]}
registry: {name: agents, model: frequency}
resources: {checkpoint_seconds: 0}
models:
  transe: {dimension: 4, epochs: 150, device: cpu}
  frequency:
"""
RUN = ("run", "mine.yaml")
ENDLESS = (*RUN, "--models", "transe", "--set", "models.transe.epochs=1000000")
PROGRESS = "SELECT message FROM log WHERE flow_run_id = ? AND message LIKE 'transe: %/1,000,000 steps%'"


def training(process):
    next(line for line in process.stderr if "steps (cpu" in line)
    [child] = (found for found in psutil.Process(process.pid).children() if "kgmodels" in found.cmdline())
    return child


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"), None)
    (project.folder / "mine.yaml").write_text(RECIPE)
    return project


@pytest.fixture(scope="module")
def runs(project):
    """Made while the UIs are up: one whose training is killed once, one with a failing model, one killed."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with project.serving("ui", "--prefect-port", port, "--mlflow-port", port) as urls:
            for address in (urls["prefect"], urls["mlflow"]):
                assert address.startswith("http://127.0.0.1:") and not address.endswith(port)
                page = httpx.get(address, headers={"accept": "text/html"}, follow_redirects=True, timeout=60)
                assert "<script" in page.text

            with project.start(*RUN) as process:
                training(process).kill()
                assert "again  train transe" in process.communicate()[1]
            with project.start(*RUN, "--set", "models.transe.learning_rate=1e38", "--json") as process:
                output, errors = process.communicate()
            assert (process.returncode, "Error in train transe" in errors, '"frequency"' in output) == (
                2,
                True,
                True,
            )
            with project.start(*ENDLESS) as process:
                training(process)
                running = project.json("runs")[0]
                assert running["status"] == "running"
                eventually(lambda: project.stored("prefect", PROGRESS, running["prefect_run"]))
                os.killpg(process.pid, signal.SIGKILL)
                ended = time.time()
    killed, failed, retried = project.json("runs")
    return {"killed": killed, "failed": failed, "retried": retried, "ended": ended, "urls": urls}


def states(project, run):
    [(flow,)] = project.stored("prefect", "SELECT state_name FROM flow_run WHERE id = ?", run["prefect_run"])
    query = "SELECT name, state_name, run_count FROM task_run WHERE flow_run_id = ?"
    tasks = {name: tuple(rest) for name, *rest in project.stored("prefect", query, run["prefect_run"])}
    query = """SELECT name, status FROM runs JOIN tags USING (run_uuid)
        WHERE key = 'kgloom.run' AND value = ? AND status <> 'FINISHED'"""
    return flow, tasks, dict(project.stored("mlflow", query, run["run"]))


def test_a_killed_training_is_tried_again(project, runs):
    flow, tasks, unfinished = states(project, runs["retried"])
    assert (runs["retried"]["status"], flow, tasks["train transe"]) == (
        "finished",
        "Completed",
        ("Completed", 2),
    )
    assert unfinished == {"train transe": "FAILED"}


def test_one_models_failure_is_not_retried_and_spares_the_others(project, runs):
    failed = runs["failed"]
    assert [(found["step"], found["bad_input"]) for found in failed["failures"]] == [("train transe", True)]
    assert failed["metrics"] == {"frequency": runs["retried"]["metrics"]["frequency"]}
    assert "frequency" in Path(failed["report"]).read_text()
    flow, tasks, unfinished = states(project, failed)
    assert (failed["status"], flow, tasks["train transe"]) == ("failed", "Failed", ("Failed", 1))
    assert set(unfinished.values()) == {"FAILED"} and len(unfinished) == 2


def test_mlflow_leads_from_a_metric_to_the_sources_checksum(project, runs):
    [tree, _] = project.json("lineage", runs["retried"]["run"])["trees"]
    query = "SELECT value FROM tags WHERE key = 'mlflow.note.content' AND run_uuid = ?"
    [(note,)] = project.stored("mlflow", query, tree["mlflow_run"])
    assert all(source["mlflow_run"] in note for source in tree["inputs"])
    assert "triples.tsv: sha256 " in note and runs["retried"]["code"] in note


def test_a_moved_workspace_is_whole_and_its_next_run_puts_the_killed_one_on_record(project, runs):
    assert runs["killed"]["status"] == "killed"
    eventually(lambda: not project.processes())
    project.workspace = project.workspace.rename(project.folder / "moved ü")
    with (project.folder / "source/triples.tsv").open("a") as triples:
        triples.writelines(f"Newcomer {number}\tleads\tAgent 0\n" for number in range(200))
    grown = project.json(*RUN, "--models", "frequency")
    assert (grown["registered"]["version"], grown["registered"]["champion"]) == (2, True)
    assert "against version 1's" in grown["registered"]["reason"]
    assert {path.name for path in project.folder.iterdir() if path.is_dir()} == {"source", "moved ü"}

    flow, tasks, unfinished = states(project, runs["killed"])
    assert (flow, tasks["train transe"][0]) == ("Crashed", "Crashed")
    assert list(unfinished.values()) == ["KILLED"] * 2
    assert having("cached", grown) == []


def test_the_killed_run_ends_when_it_was_killed_and_not_when_that_was_noticed(project, runs):
    killed, ends = runs["killed"], []
    for table, column in (("flow_run", "id"), ("task_run", "flow_run_id")):
        query = f"SELECT start_time, end_time, total_run_time FROM {table} WHERE {column} = ? "
        [row] = project.stored("prefect", f"{query} AND state_type = 'CRASHED'", killed["prefect_run"])
        start, end, duration = (datetime.fromisoformat(f"{value}Z").timestamp() for value in row)
        assert duration == pytest.approx(end - start, abs=0.01)
        ends.append(end)
    query = "SELECT end_time / 1000 FROM runs WHERE run_uuid = ?"
    ends += project.stored("mlflow", query, killed["mlflow_run"])[0]
    [seconds] = (run["seconds"] for run in project.json("runs") if run["run"] == killed["run"])
    ends.append(datetime.fromisoformat(killed["started"]).timestamp() + seconds)
    assert all(runs["ended"] - 10 < end <= runs["ended"] for end in ends)


def test_links_between_the_uis_follow_the_ports_that_they_have_now(project, runs):
    def links():
        texts = project.stored("mlflow", "SELECT value FROM tags")
        texts += project.stored("prefect", "SELECT data FROM artifact UNION ALL SELECT message FROM log")
        return set(re.findall(r"http://[^#\s]*?(?=/runs/flow-run/|/#/experiments/)", str(texts)))

    assert links() == {f"{runs['urls']['prefect']}/v2", runs["urls"]["mlflow"]}
    with project.serving("ui", "--prefect-port", "0", "--mlflow-port", "0") as urls:
        assert links() == {f"{urls['prefect']}/v2", urls["mlflow"]}
        assert httpx.get(f"{urls['prefect']}/ui-settings").json()["v2_base_url"] == "/v2"
        assert urls["prefect_runs"] == f"{urls['prefect']}/v2/runs"
        assert urls["mlflow_runs"] == f"{urls['mlflow']}/#/experiments/1/runs?workflowType=machine_learning"
