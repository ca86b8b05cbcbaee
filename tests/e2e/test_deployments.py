"""`prefect.yaml` and `kgloom schedule`, against real servers and a real worker on 127.0.0.1."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from prefect.client.base import PrefectHttpxSyncClient

from flows.environment import DEFAULTS
from tests.support.cli_project import KGLOOM, Project, eventually, free_port, having

PREFECT, MLFLOW = KGLOOM.with_name("prefect"), KGLOOM.with_name("mlflow")
RECIPE = """
graph: {path: source}
models: {frequency: }
evaluate: {tasks: [link_prediction]}
registry: {name: agents}
"""
ENDED = ("COMPLETED", "FAILED", "CRASHED")


def answers(url):
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


class Api:
    def __init__(self, url):
        # Like every Prefect client, it tries again when the server's SQLite file is busy.
        self.client = PrefectHttpxSyncClient(base_url=url, timeout=60)

    def call(self, method, path, **body):
        response = self.client.request(method, path, json=body)
        return response.json() if response.content else None

    def deployment(self, name):
        return self.call("GET", f"/deployments/name/kgloom/{name}")

    def runs(self, name):
        return self.call(
            "POST", "/flow_runs/filter", deployments={"name": {"any_": [name]}}, sort="START_TIME_ASC"
        )

    def start(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.call("POST", path, parameters=parameters)["id"]

    def ended(self, run):
        def probe():
            found = self.call("GET", f"/flow_runs/{run}")
            return found["state_type"] in ENDED and found

        return eventually(probe)


@contextmanager
def in_background(project, program, *arguments):
    with (project.folder / f"{arguments[0]} {program.name}.log").open("w") as log:
        environment = os.environ | project.environment
        # Prefect and MLflow start their own children with `python -m`, which the user's modules would shadow.
        options = {"env": environment, "cwd": project.folder / "servers", "stdout": log, "stderr": log}
        with subprocess.Popen([program, *arguments], start_new_session=True, **options) as process:
            try:
                yield
            finally:
                os.killpg(process.pid, 9)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, None)
    (tmp_path / "mine.yaml").write_text(RECIPE)
    project.environment = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    project.environment["PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS"] = "3"
    return project


@pytest.fixture
def team(project):
    (home := project.folder / "servers").mkdir()
    prefect, mlflow = free_port(), free_port()
    project.environment |= DEFAULTS | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"http://127.0.0.1:{prefect}/api",
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow}",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "KGLOOM_WORKSPACE": str(project.workspace),
    }
    with ExitStack() as stack:
        local = ("--host", "127.0.0.1", "--port")
        stack.enter_context(in_background(project, PREFECT, "server", "start", "--no-ui", *local, prefect))
        stack.enter_context(in_background(project, MLFLOW, "server", "--workers", "1", *local, mlflow))
        eventually(lambda: answers(project.environment["PREFECT_API_URL"]))
        stack.enter_context(
            in_background(project, PREFECT, "worker", "start", "--pool", "kgloom", "--type", "process")
        )
        api = Api(project.environment["PREFECT_API_URL"])
        eventually(lambda: api.call("POST", "/work_pools/filter"))
        eventually(lambda: answers(project.environment["MLFLOW_TRACKING_URI"]))
        deploy = [PREFECT, "--no-prompt", "deploy", "--all"]
        subprocess.run(
            deploy, cwd=Path(__file__).parents[2], env=os.environ | project.environment, check=True
        )
        yield api


def test_a_deployment_fires_from_its_schedule_and_one_stage_is_rerun_on_the_gpu_queue(project, team):
    monthly = team.deployment("monthly")
    [schedule] = monthly["schedules"]
    assert not schedule["active"]
    form = monthly["parameter_openapi_schema"]["properties"]
    assert all(field["description"] for field in form.values())
    assert "evaluate" in form["until"]["enum"]

    mine = {"recipe": "mine.yaml", "folder": str(project.folder)}
    team.call("PATCH", f"/deployments/{monthly['id']}", parameters=mine)

    def fire_once():
        """A busy scheduler can miss the moment, and then gets another."""
        soon = time.strftime("%Y%m%dT%H%M%S", time.gmtime(time.time() + 10))
        once = {"rrule": f"DTSTART:{soon}\nRRULE:FREQ=MONTHLY;COUNT=1", "timezone": "UTC"}
        path = f"/deployments/{monthly['id']}/schedules/{schedule['id']}"
        team.call("PATCH", path, active=True, schedule=once)
        time.sleep(15)
        return team.runs("monthly")

    [fired] = eventually(fire_once)
    assert fired["auto_scheduled"]
    eventually(lambda: team.runs("monthly")[0]["state_type"] != "SCHEDULED")
    (project.folder / "bad.tsv").write_text("a\tb\n")
    bad = team.ended(team.start("monthly", settings=["graph.path=bad.tsv"]))
    fired = team.ended(fired["id"])
    assert fired["state_type"] == "COMPLETED", fired["state"]["message"]
    assert bad["start_time"] > fired["end_time"]
    assert bad["state_type"] == "FAILED" and "bad.tsv, line 1" in bad["state"]["message"]

    rerun = team.ended(team.start("rerun-stage", **mine, rerun="train", train_on="kgloom/training"))
    assert rerun["state_type"] == "COMPLETED", rerun["state"]["message"]
    assert [run["work_queue_name"] for run in team.runs("training")] == ["gpu"]
    last, training, *_, first = project.json("runs")
    assert (having("cached", first), first["prefect_run"]) == ([], fired["id"])
    assert (having("ran", training), having("ran", last)) == ([("train", "frequency")], [])
    assert last["metrics"] == first["metrics"]
    assert (last["registered"]["version"], last["registered"]["champion"]) == (1, True)

    mlflow = project.environment["MLFLOW_TRACKING_URI"]
    parent = httpx.get(f"{mlflow}/api/2.0/mlflow/runs/get", params={"run_id": first["mlflow_run"]}).json()[
        "run"
    ]
    assert parent["info"]["status"] == "FINISHED"
    assert f"/runs/flow-run/{fired['id']}" in json.dumps(parent["data"]["tags"])
    artifacts = team.call("POST", "/artifacts/filter", flow_runs={"id": {"any_": [fired["id"]]}})
    assert any(mlflow in str(found["data"]) and first["mlflow_run"] in found["data"] for found in artifacts)
    assert not list(project.workspace.glob("*/*.db"))


def test_a_recipe_is_scheduled_from_beside_the_users_own_modules(project):
    assert "Did you mean 'graph'?" in project.refusal(
        "schedule", "mine.yaml", "--cron", "* * * * *", "--set", "grap.path=x"
    )
    assert "--cron: " in project.refusal("schedule", "mine.yaml", "--cron", "0 3 * *")
    assert "Did you mean 'Asia/Tokyo'?" in project.refusal(
        "schedule", "mine.yaml", "--cron", "* * * * *", "--timezone", "Asia/Tokio"
    )
    assert not project.workspace.exists()
    ports = ("--prefect-port", "0", "--mlflow-port", "0")
    with project.serving(
        "schedule", "mine.yaml", "--cron", "0 3 1 1 *", "--timezone", "Asia/Tokyo", *ports
    ) as urls:
        api = Api(f"{urls['prefect']}/api")
        due = eventually(lambda: api.runs("mine"))
        assert all(run["expected_start_time"][5:16] == "12-31T18:00" for run in due)
        ended = api.ended(api.start("mine"))
        assert ended["state_type"] == "COMPLETED", ended["state"]["message"]
    [run] = project.json("runs")
    assert (run["status"], list(run["metrics"])) == ("finished", ["frequency"])


@pytest.mark.parametrize(
    ("name", "variable"), [("Prefect", "PREFECT_API_URL"), ("MLflow", "MLFLOW_TRACKING_URI")]
)
def test_a_server_that_is_down_is_named_without_its_password(project, name, variable):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        project.environment[variable] = f"http://ann:secret@{address}"
        refusal = project.refusal("run", "mine.yaml")
    assert f"The {name} server at http://{address} does not answer" in refusal
    assert not project.workspace.exists()
