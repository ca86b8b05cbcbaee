"""The record of a run: which output served each of its steps."""

import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kgmodels.errors import BadInput
from tasks.results import Results
from tasks.stage import Output
from tasks.workspace import Workspace, read_json, write_json

REPORT = "report.html"


def step_label(stage: str, name: str, model: str | None, seed: int | None = None) -> str:
    """Such as "parse", "fetch corpus", "train wklm" or "evaluate colake wk_completion"."""
    detail = name if stage in ("fetch", "evaluate") else None
    return " ".join(filter(None, [stage, model, detail, None if seed is None else f"(seed {seed})"]))


@dataclass(frozen=True)
class StageRecord:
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
        if damaged := Output.damage(folder):
            raise BadInput(f"{damaged} is missing or damaged. Run the recipe again to rebuild it.")
        return Output.open(folder)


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
    stages: list[StageRecord] = field(default_factory=list)
    results: Results = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, dict[str, dict[str, float | None]]]:
        return {
            model: {task: result["metrics"] for task, result in tasks.items()}
            for model, tasks in self.results.items()
        }

    def report(self, workspace: Workspace) -> Path | None:
        pages = (workspace.root / stage.path / REPORT for stage in self.stages if stage.stage == "report")
        return next(pages, None)

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.folder("runs") / f"{self.run}.json", asdict(self))


def list_runs(workspace: Workspace) -> list[RunRecord]:
    """Newest first."""
    records = []
    for file in (workspace.root / "runs").glob("*.json"):
        values = read_json(file)
        records.append(RunRecord(**values | {"stages": [StageRecord(**stage) for stage in values["stages"]]}))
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
