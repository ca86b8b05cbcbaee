"""MLflow: a parent run for each run, and a child run for each step."""

import json
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from tasks.core.code_version import code_version
from tasks.core.settings import flatten
from tasks.core.step import Output
from tasks.core.workspace import Workspace
from tasks.runs.lineage import Node, tree_lines
from tasks.runs.records import REPORT, RunRecord
from tasks.tracking.server_urls import ServerUrls

EXPERIMENT = "kgloom"
STORE = "mlflow.db"
MAX_VALUE_LENGTH = 6000
MODEL_ID = r"m-[0-9a-f]{32}"
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def _flatten(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((re.sub(r"[^\w. -]", "_", key), value) for key, value in flatten(values))


def _points(metrics: Mapping[str, Any], step: int = 0) -> list[Metric]:
    now = int(time.time() * 1000)
    return [Metric(key, value, now, step) for key, value in _flatten(metrics) if value is not None]


def _steps(trees: Sequence[Node]) -> Iterator[Node]:
    for node in trees:
        yield node
        yield from _steps(node["inputs"])


@dataclass(frozen=True)
class TrackedRun:
    tracker: "Tracker"
    id: str

    @property
    def client(self) -> MlflowClient:
        return self.tracker.client

    def describe(self, trees: Sequence[Node], record: RunRecord) -> None:
        """The run's page shows its lineage, with links to the runs that made each step and to Prefect."""
        tracker, tree = self.tracker, list(tree_lines(trees, record.run))
        made = {node["step"]: node["mlflow_run"] for node in _steps(trees) if node["mlflow_run"]}
        links = [f"[{step}]({tracker.page(run)})" for step, run in made.items() if run != self.id]
        links.append(f"[the flow run in Prefect]({tracker.urls.prefect}/runs/flow-run/{record.prefect_run})")
        # Indented as code, so that a file's name stays text.
        note = "\n".join([" · ".join(links), "", *(f"    {line}" for line in "\n".join(tree).splitlines())])
        self.client.set_tag(self.id, "mlflow.note.content", note[:MAX_VALUE_LENGTH])
        self.client.log_text(self.id, "\n".join(tree), "lineage.txt")

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        params = [Param(key, str(value)[:MAX_VALUE_LENGTH]) for key, value in _flatten(settings)]
        self.client.log_batch(self.id, params=params)

    def log_metrics(self, metrics: Mapping[str, Any], step: int = 0) -> None:
        self.client.log_batch(self.id, metrics=_points(metrics, step))

    def log_inputs(self, inputs: Mapping[str, Output]) -> None:
        datasets = [
            DatasetInput(
                Dataset(role, output.manifest.digest[:32], "local", json.dumps({"uri": str(output.path)})),
                [InputTag("mlflow.data.context", output.manifest.stage)],
            )
            for role, output in inputs.items()
        ]
        self.client.log_inputs(self.id, datasets)

    def log_output(self, output: Output, status: str, scored: str | None) -> None:
        """`scored` is the URI of the model that an evaluation is of."""
        manifest = output.manifest
        if scored:
            self.client.log_inputs(self.id, models=[LoggedModelInput(model_id(scored))])
        tags = {"kgloom.status": status, "kgloom.key": manifest.key, "kgloom.digest": manifest.digest}
        tags["kgloom.path"] = str(output.path)
        tags |= {f"kgloom.made_by.{name}": value for name, value in manifest.origin.items()}
        counts = {"rows": manifest.rows, "dropped": sum(row["count"] for row in manifest.drops)}
        points = _points(
            counts | {"seconds": manifest.seconds} | manifest.facts.get("result", {}).get("metrics", {})
        )
        self.client.log_batch(self.id, points, tags=[RunTag(key, value) for key, value in tags.items()])
        for name in ("manifest.json", "model.json", REPORT):
            if (output.path / name).exists():
                self.log_file(output.path / name)

    def log_file(self, file: Path) -> None:
        self.client.log_artifact(self.id, str(file))


def model_id(uri: str) -> str:
    return uri.removeprefix("models:/")


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        uri, self.artifacts = os.environ.get("MLFLOW_TRACKING_URI"), None
        if not uri:
            self.artifacts = workspace.folder("mlflow", "artifacts")
            uri = f"sqlite:///{self.artifacts.with_name(STORE)}"
        self.uri, self.urls = uri, ServerUrls.of(workspace)
        location = self.artifacts.as_uri() if self.artifacts else None
        # Two first runs at once would both try to create the schema.
        with workspace.lock("mlflow"):
            if self.artifacts:
                _create_store(self.artifacts.with_name(STORE))
            self.client = MlflowClient(uri)
            found = self.client.get_experiment_by_name(EXPERIMENT)
            self.experiment = (
                found.experiment_id if found else self.client.create_experiment(EXPERIMENT, location)
            )
            if self.artifacts and found and found.artifact_location != location:
                _relocate(self.artifacts.with_name(STORE), found.artifact_location, str(location))

    def page(self, run: str) -> str:
        """Without the parameter, the UI opens in its view for language-model applications."""
        return f"#/experiments/{self.experiment}/runs/{run}?workflowType=machine_learning"

    def link(self, run: str) -> str:
        return f"{self.urls.mlflow}/{self.page(run)}"

    def end_as_killed(self, run: str) -> None:
        left = f"tags.`kgloom.run` = '{run}' AND attributes.status = 'RUNNING'"
        for found in self.client.search_runs([self.experiment], left):
            self.client.set_terminated(found.info.run_id, "KILLED")

    def registered_models(self) -> set[str]:
        """The URIs of the logged models that are a version of some registered one."""
        page = self.client.search_model_versions()
        versions = list(page)
        while page.token:
            versions += (page := self.client.search_model_versions(page_token=page.token))
        return {
            f"models:/{found}" for version in versions for found in re.findall(MODEL_ID, str(version.source))
        }

    def own_folder(self, model: str) -> Path | None:
        """Of a logged model, if the workspace's store holds it."""
        folder = self.artifacts / "models" / model_id(model) if self.artifacts else None
        return folder if folder and folder.is_dir() else None

    def delete_model(self, model: str) -> None:
        """A team's server keeps its copy."""
        if folder := self.own_folder(model):
            with suppress(MlflowException):
                self.client.delete_logged_model(model_id(model))
            shutil.rmtree(folder)

    @contextmanager
    def run(
        self, name: str, tags: Mapping[str, str], parent: TrackedRun | None = None
    ) -> Iterator[TrackedRun]:
        tags = {"kgloom.version": version("kgloom"), "kgloom.code": code_version(), **tags} | (
            {"mlflow.parentRunId": parent.id} if parent else {}
        )
        run = TrackedRun(self, self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id)
        status = "KILLED"
        try:
            yield run
            status = "FINISHED"
        except Exception as error:
            status = "FAILED"
            self.client.set_tag(run.id, "kgloom.error", str(error)[:MAX_VALUE_LENGTH])
            raise
        finally:
            self.client.set_terminated(run.id, status)


def _create_store(store: Path) -> None:
    """With a write-ahead log, like Prefect's: each step commits a dozen times, and the UI reads meanwhile."""
    if not store.exists():
        with closing(sqlite3.connect(store)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")


def _relocate(store: Path, old: str, new: str) -> None:
    """After the workspace has moved. MLflow keeps absolute locations, and has no call that changes them."""
    with closing(sqlite3.connect(store, timeout=60)) as connection, connection:
        for table, column in LOCATIONS:
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
