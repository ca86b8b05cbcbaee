"""MLflow: a parent run for each run, and a child run for each step."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from tasks.runs import REPORT
from tasks.stage import Output
from tasks.workspace import Workspace

EXPERIMENT = "kgloom"
LONGEST_VALUE = 6000


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield re.sub(r"[^\w. -]", "_", f"{prefix}{key}"), value


@dataclass(frozen=True)
class TrackedRun:
    client: MlflowClient
    id: str

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        params = [Param(key, str(value)[:LONGEST_VALUE]) for key, value in _flatten(settings)]
        self.client.log_batch(self.id, params=params)

    def log_metrics(self, metrics: Mapping[str, Any], step: int = 0) -> None:
        now = int(time.time() * 1000)
        points = [Metric(key, value, now, step) for key, value in _flatten(metrics) if value is not None]
        self.client.log_batch(self.id, metrics=points)

    def log_inputs(self, inputs: Mapping[str, Output]) -> None:
        datasets = [
            DatasetInput(
                Dataset(role, output.manifest.digest[:32], "local", json.dumps({"uri": str(output.path)})),
                [InputTag("mlflow.data.context", output.manifest.stage)],
            )
            for role, output in inputs.items()
        ]
        self.client.log_inputs(self.id, datasets)

    def log_output(self, output: Output, status: str) -> None:
        manifest = output.manifest
        tags = {"kgloom.status": status, "kgloom.key": manifest.key, "kgloom.digest": manifest.digest}
        tags["kgloom.path"] = str(output.path)
        tags |= {f"kgloom.made_by.{name}": value for name, value in manifest.origin.items()}
        self.client.log_batch(self.id, tags=[RunTag(key, value) for key, value in tags.items()])
        counts = {"rows": manifest.rows, "dropped": sum(row["count"] for row in manifest.drops)}
        self.log_metrics(
            counts | {"seconds": manifest.seconds} | manifest.facts.get("result", {}).get("metrics", {})
        )
        for name in ("manifest.json", "model.json", REPORT):
            if (output.path / name).exists():
                self.log_file(output.path / name)

    def log_file(self, file: Path) -> None:
        self.client.log_artifact(self.id, str(file))


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        uri, artifacts = os.environ.get("MLFLOW_TRACKING_URI"), None
        if not uri:
            uri = f"sqlite:///{workspace.folder('mlflow') / 'mlflow.db'}"
            artifacts = workspace.folder("mlflow", "artifacts").as_uri()
        # Two first runs at once would both try to create the schema.
        with workspace.lock("mlflow"):
            self.client = MlflowClient(uri)
            found = self.client.get_experiment_by_name(EXPERIMENT)
            self.experiment = (
                found.experiment_id if found else self.client.create_experiment(EXPERIMENT, artifacts)
            )

    @contextmanager
    def run(
        self, name: str, tags: Mapping[str, str], parent: TrackedRun | None = None
    ) -> Iterator[TrackedRun]:
        tags = {"kgloom.version": version("kgloom"), **tags} | (
            {"mlflow.parentRunId": parent.id} if parent else {}
        )
        run = TrackedRun(
            self.client, self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id
        )
        status = "KILLED"
        try:
            yield run
            status = "FINISHED"
        except Exception as error:
            status = "FAILED"
            self.client.set_tag(run.id, "kgloom.error", str(error)[:LONGEST_VALUE])
            raise
        finally:
            self.client.set_terminated(run.id, status)
