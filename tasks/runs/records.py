"""Run records: a run's settings, status and results, and which output served each of its steps."""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from kgmodels.errors import BadInput
from tasks.core.integrity import damaged_file
from tasks.core.step import FREED, DamagedOutput, Manifest, Output
from tasks.core.workspace import Workspace, read_intact, write_json
from tasks.runs.results import Results

REPORT = "report.html"
_STORED = "_stored"
"""The attribute under which a record that was read keeps its file's content, unknown fields included."""

log = logging.getLogger("kgloom")


def step_label(stage: str, name: str, model: str | None, seed: int | None = None) -> str:
    """Return a step's name for display, such as "parse", "fetch corpus" or "evaluate wklm lama"."""
    detail = name if stage in ("fetch", "evaluate") or (not model and name != stage) else None
    return " ".join(filter(None, [stage, model, detail, None if seed is None else f"(seed {seed})"]))


@dataclass(frozen=True)
class StepRecord:
    """A finished step of a run. Its status is `ran` or `cached`."""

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
        """The step's name for display."""
        return step_label(self.stage, self.name, self.model, self.seed)

    def output(self, workspace: Workspace, *, thorough: bool = False) -> Output:
        """Open the step's output, after checking its files against the manifest.

        Args:
            workspace: The run's workspace.
            thorough: Hash even large files that seem untouched. Use it to explain a file that failed to load.

        Raises:
            BadInput: `gc` has freed the output, or a file of it is missing or damaged.
        """
        if (workspace.root / FREED / self.path).is_dir():
            raise BadInput(
                f"`kgloom gc` has freed this run's {self.label}. Run the recipe again to rebuild it."
            )
        output = Output.open(workspace.root / self.path)
        if damaged := damaged_file(output, workspace, thorough=thorough):
            raise DamagedOutput(damaged)
        return output

    def manifest(self, workspace: Workspace) -> Manifest:
        """Read the output's manifest, which `gc` keeps when it frees the other files."""
        with suppress(DamagedOutput):
            return Output.open(workspace.root / FREED / self.path).manifest
        return Output.open(workspace.root / self.path).manifest


@dataclass(frozen=True)
class Failure:
    """A step that failed, with its error message."""

    step: str
    error: str
    bad_input: bool


class ModelsFailed(Exception):
    """Some models failed, and others were trained."""


@dataclass
class RunRecord:
    """The content of `runs/<id>.json`. Its `stages` are the finished steps, in the order that they ran."""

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
    parent: str | None = None
    """The run whose model this one trains again, on the folds of a cross-validation."""

    @property
    def title(self) -> str:
        """The run's name in Prefect and MLflow."""
        return f"{self.recipe} {self.run}"

    @property
    def origin(self) -> dict[str, str]:
        """The run's entry in the manifests of the steps that it builds."""
        return {"run": self.run, "recipe": self.recipe, "started": self.started, "code": str(self.code)}

    @property
    def metrics(self) -> dict[str, dict[str, dict[str, float | None]]]:
        """The metrics by model and task."""
        return {
            model: {task: result["metrics"] for task, result in tasks.items()}
            for model, tasks in self.results.items()
        }

    def output_of(self, stage: str, workspace: Workspace) -> Output:
        """Open the output of a stage's main step, which has the stage's name."""
        for step in self.stages:
            if step.stage == step.name == stage:
                return step.output(workspace)
        raise BadInput(
            f"Run {self.run} did not reach the {stage} stage. Run that far, or name another --run."
        )

    def report(self, workspace: Workspace) -> Path | None:
        """Return the path of the run's report, if it has one."""
        pages = (workspace.root / stage.path / REPORT for stage in self.stages if stage.stage == "report")
        return next(filter(Path.is_file, pages), None)

    def file(self, workspace: Workspace) -> Path:
        """Return where the record is stored."""
        return workspace.root / "runs" / f"{self.run}.json"

    def save(self, workspace: Workspace) -> None:
        """Write the record. Fields that a later release stored in it are kept."""
        # This runs after every step, so it avoids deep copies and the slow indenting encoder.
        values = dict(vars(self))
        stored = values.pop(_STORED, {})
        for name, identity in (("stages", "path"), ("failures", "step")):
            earlier = {entry[identity]: entry for entry in stored.get(name, ())}
            values[name] = [earlier.get(getattr(entry, identity), {}) | vars(entry) for entry in values[name]]
        workspace.folder("runs")
        write_json(self.file(workspace), stored | values, indent=None)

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


def _read(file: Path) -> RunRecord | None:
    stored = read_intact(file, dict[str, Any]) or {}
    # Without these, the defaults would make up a run, and `gc` would think that it uses nothing.
    if not stored.keys() >= {"run", "started", "status", "stages"}:
        return None
    try:
        record = msgspec.convert(stored, RunRecord)
    except msgspec.ValidationError:
        return None
    vars(record)[_STORED] = stored
    return record


def read_runs(workspace: Workspace) -> tuple[list[RunRecord], list[Path]]:
    """Return the workspace's runs, newest first, and the record files that cannot be read."""
    records, damaged = [], []
    for file in (workspace.root / "runs").glob("[!.]*.json"):
        record = _read(file)
        if record and record.status == "running" and not workspace.is_locked(f"run-{record.run}"):
            # It may have ended just now.
            record = _read(file)
            if record and record.status == "running":
                record.status = "killed"
        if record:
            records.append(record)
        else:
            damaged.append(file)
    return sorted(records, key=lambda record: record.started, reverse=True), sorted(damaged)


def list_runs(workspace: Workspace, *, with_folds: bool = False) -> list[RunRecord]:
    """Return the workspace's runs, newest first. A damaged record is skipped with a warning.

    The runs of cross-validations, which serve no query, are left out unless `with_folds`.
    """
    records, damaged = read_runs(workspace)
    for file in damaged:
        _warn_once(file)
    return [record for record in records if with_folds or not record.parent]


def damaged_record_message(file: Path) -> str:
    """Return what to tell the user about a run record that cannot be read."""
    return (
        f"The run record {file} is damaged. Restore it, or delete it and run its recipe again, which reuses "
        "the cached steps."
    )


@cache
def _warn_once(file: Path) -> None:
    log.warning("%s", damaged_record_message(file))


def find_run(workspace: Workspace, prefix: str | None) -> RunRecord:
    """Return the run whose id starts with the prefix, by default the latest.

    Raises:
        BadInput: No run matches, several do, or the matching record is damaged.
    """
    records, damaged = read_runs(workspace)
    records = [record for record in records if prefix or not record.parent]
    matches = [record for record in records if record.run.startswith(prefix or "")]
    unreadable = [file for file in damaged if file.name.startswith(prefix or "")]
    if unreadable and not matches:
        raise BadInput(damaged_record_message(unreadable[0]))
    for file in unreadable:
        _warn_once(file)
    if not records:
        raise BadInput(
            f"{workspace.root} holds no run. Start one with `kgloom run`, or name another --workspace."
        )
    if prefix and len(matches) != 1:
        cause = f"{len(matches)} runs have ids that start" if matches else "No run has an id that starts"
        raise BadInput(f"{cause} with '{prefix}'. `kgloom runs` lists them.")
    return matches[0]
