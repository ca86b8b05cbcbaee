"""The record of a run: which output served each of its steps."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import Timeout

from kgmodels.errors import BadInput
from tasks.core.step import FREED, MANIFEST, Manifest, Output
from tasks.core.workspace import Workspace, read_json, write_json
from tasks.runs.results import Results

REPORT = "report.html"


def step_label(stage: str, name: str, model: str | None, seed: int | None = None) -> str:
    """Such as "parse", "fetch corpus", "train wklm" or "evaluate colake wk_completion"."""
    detail = name if stage in ("fetch", "evaluate") or (not model and name != stage) else None
    return " ".join(filter(None, [stage, model, detail, None if seed is None else f"(seed {seed})"]))


@dataclass(frozen=True)
class StepRecord:
    stage: str
    name: str
    model: str | None
    status: str
    seconds: float
    path: str
    """Relative to the workspace."""
    seed: int | None = None
    """Set where the recipe has `seeds`."""
    mlflow_model: str | None = None
    """A training's pyfunc model, as a URI."""

    @property
    def label(self) -> str:
        return step_label(self.stage, self.name, self.model, self.seed)

    def output(self, workspace: Workspace) -> Output:
        folder = workspace.root / self.path
        if (workspace.root / FREED / self.path).is_dir():
            raise BadInput(
                f"`kgloom gc` has freed this run's {self.label}. Run the recipe again to rebuild it."
            )
        if damaged := Output.damage(folder):
            raise BadInput(f"{damaged} is missing or damaged. Run the recipe again to rebuild it.")
        return Output.open(folder)

    def manifest(self, workspace: Workspace) -> Manifest:
        """It outlasts the output's other files."""
        for folder in (workspace.root / self.path, workspace.root / FREED / self.path):
            with suppress(FileNotFoundError, ValueError):
                return Output.open(folder).manifest
        raise BadInput(
            f"{workspace.root / self.path / MANIFEST} is missing or damaged. Run the recipe again."
        )


@dataclass(frozen=True)
class Failure:
    step: str
    error: str
    bad_input: bool


class ModelsFailed(Exception):
    """Some models failed, and others were trained."""


@dataclass
class RunRecord:
    recipe: str
    settings: dict[str, Any]
    run: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    status: str = "running"
    seconds: float | None = None
    mlflow_run: str | None = None
    prefect_run: str | None = None
    stages: list[StepRecord] = field(default_factory=list)
    results: Results = field(default_factory=dict)
    code: str | None = None
    failures: list[Failure] = field(default_factory=list)
    registered: dict[str, Any] | None = None
    gains: list[dict[str, Any]] = field(default_factory=list)
    settled: bool = False
    """Whether Prefect and MLflow have been told that it was killed."""

    @property
    def title(self) -> str:
        return f"{self.recipe} {self.run}"

    @property
    def origin(self) -> dict[str, str]:
        """What the manifests of the steps that this run builds say of it."""
        return {"run": self.run, "recipe": self.recipe, "started": self.started, "code": str(self.code)}

    @property
    def metrics(self) -> dict[str, dict[str, dict[str, float | None]]]:
        return {
            model: {task: result["metrics"] for task, result in tasks.items()}
            for model, tasks in self.results.items()
        }

    def output_of(self, stage: str, workspace: Workspace) -> Output:
        """Of a stage's main step, which has the stage's name."""
        for step in self.stages:
            if step.stage == step.name == stage:
                return step.output(workspace)
        raise BadInput(
            f"Run {self.run} did not reach the {stage} stage. Run that far, or name another --run."
        )

    def report(self, workspace: Workspace) -> Path | None:
        pages = (workspace.root / stage.path / REPORT for stage in self.stages if stage.stage == "report")
        return next(filter(Path.is_file, pages), None)

    def save(self, workspace: Workspace) -> None:
        """After every step, so it spares deep copies and the slow indenting encoder."""
        lists = {name: list(map(vars, getattr(self, name))) for name in ("stages", "failures")}
        write_json(workspace.folder("runs") / f"{self.run}.json", vars(self) | lists, indent=None)

    @contextmanager
    def running(self, workspace: Workspace) -> Iterator[None]:
        """Record the run as running during the block, and keep `gc` away from its steps' outputs.

        The run has a lock meanwhile. A record that says "running" without that lock is a killed run's.
        """
        started, status = time.perf_counter(), "failed"
        with workspace.lock(f"run-{self.run}"), workspace.holding():
            self.save(workspace)
            try:
                yield
                status = "finished"
            finally:
                self.status, self.seconds = status, round(time.perf_counter() - started, 3)
                self.save(workspace)


def _read(file: Path) -> RunRecord:
    values = read_json(file)
    values["stages"] = [StepRecord(**stage) for stage in values["stages"]]
    values["failures"] = [Failure(**failure) for failure in values.get("failures", ())]
    return RunRecord(**values)


def list_runs(workspace: Workspace) -> list[RunRecord]:
    """Newest first."""
    records = []
    for file in (workspace.root / "runs").glob("*.json"):
        if (record := _read(file)).status == "running":
            with suppress(Timeout, PermissionError), workspace.lock(f"run-{record.run}").acquire(timeout=0):
                # It may have ended just now.
                if (record := _read(file)).status == "running":
                    record.status = "killed"
        records.append(record)
    return sorted(records, key=lambda record: record.started, reverse=True)


def find_run(workspace: Workspace, prefix: str | None) -> RunRecord:
    """The run whose id starts with the prefix, by default the latest."""
    records = list_runs(workspace)
    if not records:
        raise BadInput(
            f"{workspace.root} holds no run. Start one with `kgloom run`, or name another --workspace."
        )
    if not prefix:
        return records[0]
    matches = [record for record in records if record.run.startswith(prefix)]
    if len(matches) != 1:
        cause = f"{len(matches)} runs have ids that start" if matches else "No run has an id that starts"
        raise BadInput(f"{cause} with '{prefix}'. `kgloom runs` lists them.")
    return matches[0]
