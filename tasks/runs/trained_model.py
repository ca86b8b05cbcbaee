"""Finding a trained model: in a run by its name, or as a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from kgmodels.errors import BadInput, nearest
from kgmodels.inference.predictor import Predictor
from tasks.core.step import Output
from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord, StepRecord, find_run, list_runs


@dataclass(frozen=True)
class Origin:
    """The run that trained a model."""

    record: RunRecord
    training: StepRecord
    split: Output


@dataclass(frozen=True)
class Trained:
    name: str
    predictor: Predictor
    origin: Origin | None = None

    @classmethod
    def of(cls, workspace: Workspace, record: RunRecord, training: StepRecord) -> "Trained":
        if not any(stage.stage == "split" for stage in record.stages):
            return cls(str(training.model), Predictor(training.output(workspace).path))
        split = record.output_of("split", workspace)
        predictor = Predictor(training.output(workspace).path, split.path)
        return cls(str(training.model), predictor, Origin(record, training, split))


def _trainings(record: RunRecord) -> dict[str, StepRecord]:
    """Of several seeds, the first."""
    return {str(stage.model): stage for stage in reversed(record.stages) if stage.stage == "train"}


def open_trained(workspace: Workspace, name: str, run: str | None = None) -> Trained:
    """The run's model of this name; or else, without `run`, a model folder."""
    records = [find_run(workspace, run)] if run else list_runs(workspace)
    trainings = _trainings(records[0]) if records else {}
    if name in trainings:
        return Trained.of(workspace, records[0], trainings[name])
    folder = Path(name)
    if not os.path.isfile(folder / "model.json"):  # noqa: PTH113  Unlike Path's, it never raises.
        where = f"{workspace.root} holds no run. Start one with `kgloom run`, or name another --workspace."
        if records:
            where = f"run {records[0].run} has trained no model of that name. {nearest(name, trainings)}"
        if earlier := next((record for record in records if name in _trainings(record)), None):
            where += f" An earlier run has: add --run {earlier.run}."
        raise BadInput(f"--model: '{name}' is not a folder with a model.json, and {where}")
    if run:
        raise BadInput(f"--model: '{name}' is a model folder, which belongs to no run. Leave --run out.")
    # A folder that still lies in the workspace has its run's held-out triples too.
    for record in records:
        for stage in record.stages:
            if stage.stage == "train" and workspace.root / stage.path == folder.resolve():
                return Trained.of(workspace, record, stage)
    return Trained(name, Predictor(folder))
