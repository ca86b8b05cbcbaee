"""`kgloom gc`: frees the outputs that no kept run uses."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kgmodels.errors import BadInput
from tasks.core.cache import forget
from tasks.core.integrity import status_file
from tasks.core.step import FREED, MANIFEST, DamagedOutput, Output
from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord, damaged_record_message, read_runs
from tasks.tracking.tracker import Tracker

RESUMABLE_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Garbage:
    """A folder that `gc` can free, with the logged models that go with it."""

    folder: Path
    what: str
    key: str
    bytes: int
    logged_models: frozenset[str] = frozenset()


class Collector:
    """Finds and frees a workspace's garbage, keeping the latest `keep` finished runs of each recipe."""

    def __init__(self, workspace: Workspace, keep: int) -> None:
        self.workspace, self.keep = workspace, keep
        self.tracker = Tracker(workspace)
        self.registered = self.tracker.registered_models()

    def _records(self) -> list[RunRecord]:
        records, damaged = read_runs(self.workspace)
        if damaged:
            raise BadInput(
                f"{damaged_record_message(damaged[0])} Until then `kgloom gc` frees nothing, since it "
                "cannot tell which outputs that run uses."
            )
        return records

    def _kept(self, records: list[RunRecord]) -> Iterator[RunRecord]:
        """Yield the runs to keep.

        Only a finished run with the same steps displaces another, so `--models` frees no other model.
        """
        later: Counter[object] = Counter()
        for record in records:
            is_finished = record.status == "finished"
            kind = (record.recipe, frozenset(stage.label for stage in record.stages))
            is_registered = any(stage.mlflow_model in self.registered for stage in record.stages)
            is_recent = later[kind if is_finished else record.recipe] < self.keep
            if is_recent or is_registered or record.status == "running":
                yield record
            later.update([kind, record.recipe] if is_finished else [])

    def _used(self, records: list[RunRecord]) -> set[Path]:
        return {self.workspace.root / stage.path for record in self._kept(records) for stage in record.stages}

    def _logged(self, records: list[RunRecord], folder: Path | None = None) -> frozenset[str]:
        stages = (stage for record in records for stage in record.stages)
        return frozenset(
            stage.mlflow_model
            for stage in stages
            if stage.mlflow_model and folder in (None, self.workspace.root / stage.path)
        )

    def find(self) -> list[Garbage]:
        """Return the outputs that no kept run uses, and the unfinished steps that were abandoned."""
        root, records = self.workspace.root, self._records()
        labels = {root / stage.path: stage.label for record in records for stage in record.stages}
        spared = self._logged(list(self._kept(records)))
        found = []
        for folder in sorted(set((root / "stages").glob("*/*")) - self._used(records)):
            models = self._logged(records, folder) - spared
            spared |= models
            size = sum(map(_size, [folder, *filter(None, map(self.tracker.own_folder, models))]))
            what = labels.get(folder, folder.parent.name)
            found.append(Garbage(folder, what, _key(folder), size, models))
        for folder in sorted((root / "partial").glob("*")):
            with suppress(FileNotFoundError):
                touched = max(path.stat().st_mtime for path in [folder, *folder.rglob("*")])
                if time.time() - touched > RESUMABLE_SECONDS:
                    found.append(Garbage(folder, "an abandoned step", folder.name, _size(folder)))
        return [garbage for garbage in found if self._is_idle(garbage)]

    def _is_idle(self, garbage: Garbage) -> bool:
        with self.workspace.unheld(garbage.key) as is_idle:
            return is_idle

    def free(self, garbage: Garbage) -> bool:
        """Delete the garbage, unless a run has started to use it. Return whether it was deleted."""
        workspace, folder = self.workspace, garbage.folder
        with workspace.unheld(garbage.key) as is_idle:
            if not is_idle or folder in self._used(self._records()) or not folder.exists():
                return False
            path = folder.relative_to(workspace.root)
            forget(workspace, garbage.key, folder)
            # The manifest stays, and so does the lineage of old runs.
            if (folder / MANIFEST).is_file():
                (folder / MANIFEST).replace(workspace.folder(FREED, *path.parts) / MANIFEST)
            for model in garbage.logged_models:
                self.tracker.delete_model(model)
            shutil.rmtree(folder)
            status_file(workspace, folder).unlink(missing_ok=True)
        return True


def _key(folder: Path) -> str:
    """Return an output's key. If its manifest is damaged no run can be using it, so any name serves."""
    try:
        return Output.open(folder).manifest.key
    except DamagedOutput:
        return folder.name


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
