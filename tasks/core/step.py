"""The one mechanism behind caching, reruns, crash safety and lineage.

A step turns input folders and settings into one immutable folder. Its key hashes the step's version, its
settings and its inputs' digests. The folder is built under `partial/`, renamed into `stages/` when whole, and
only then named by a pointer in `keys/`.
"""

import hashlib
import json
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from kgmodels.data.parquet import parts, row_count
from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.core.settings import Section
from tasks.core.workspace import FORMAT_VERSION, Workspace, read_json, write_json

STAGES = ("fetch", "parse", "graph", "split", "link", "examples", "train", "evaluate", "report")
MANIFEST = "manifest.json"
FREED = "freed"
"""Holds the manifests of outputs that `gc` has removed, under their old paths."""

log = logging.getLogger("kgloom")


class ResumableError(BadInput):
    """One that is mended outside the step's key, so the step's finished shards and downloads are kept."""


class Cluster(Protocol):
    """Workers that share the workspace's file system."""

    def submit(self, function: Callable[..., Drops], *arguments: Any) -> Future[Drops]: ...

    def size(self) -> int: ...


class Resources(Section):
    """How much of the machine to use. These never enter a key, and never change a table."""

    workers: int | None = Field(default=None, ge=1)
    memory_mb: int = Field(default=1024, ge=128)
    checkpoint_seconds: float = Field(default=120, ge=0)
    cluster: str | None = Field(default=None, pattern=r"^(local|(\w+://)?\S+:\d+)$")
    devices: int = Field(default=1, ge=1)

    @property
    def worker_count(self) -> int:
        if self.workers:
            return self.workers
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Manifest:
    format: int
    package_version: str
    stage: str
    name: str
    key: str
    digest: str
    settings: dict[str, Any]
    inputs: dict[str, dict[str, str]]
    files: dict[str, dict[str, Any]]
    rows: dict[str, int]
    drops: list[dict[str, Any]]
    facts: dict[str, Any]
    seconds: float
    origin: dict[str, str]


@dataclass(frozen=True)
class Output:
    """A published folder. Each subfolder of Parquet parts is a table."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> "Output":
        return cls(path, Manifest(**read_json(path / MANIFEST)))

    @classmethod
    def damage(cls, path: Path) -> Path | None:
        """A file of the folder that is missing or has changed its size, if there is one."""
        try:
            files = cls.open(path).manifest.files
        except (FileNotFoundError, json.JSONDecodeError):
            return path / MANIFEST
        for name, recorded in files.items():
            if not (path / name).is_file() or (path / name).stat().st_size != recorded["bytes"]:
                return path / name
        return None


@dataclass
class StepContext:
    """What a step's function works with."""

    inputs: Mapping[str, Output]
    out: Path
    scratch: Path
    """Outlives a crash, so finished shards and checkpoints are found again. Removed on success."""
    resources: Resources
    log_metrics: Callable[[dict[str, float], int], None]
    cluster: Cluster | None = None
    origin: Mapping[str, str] = field(default_factory=dict)
    """The run that builds the step: `run`, `recipe`, `started` and `code`. Empty outside a recorded run."""
    drops: Drops = field(default_factory=Drops)
    facts: dict[str, Any] = field(default_factory=dict)
    """Small findings for the manifest and for later steps. They are part of the digest."""


@dataclass(frozen=True, eq=False)
class Step:
    stage: str
    name: str
    """Tells the steps of one stage apart: a source's role, a kind of examples, a model, a task."""
    version: int
    """Raise it whenever the same inputs and settings would give another output."""
    settings: dict[str, Any]
    inputs: Mapping[str, "Step"]
    function: Callable[[StepContext], None]

    def key(self, inputs: Mapping[str, Output]) -> str:
        digests = {role: output.manifest.digest for role, output in inputs.items()}
        return hash_json([self.stage, self.name, self.version, self.settings, digests])


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find(workspace: Workspace, key: str) -> Output | None:
    """The whole output that a key points to, if there is one."""
    pointer = workspace.root / "keys" / f"{key}.json"
    if not pointer.is_file():
        return None
    folder = workspace.root / read_json(pointer)["path"]
    if damaged := Output.damage(folder):
        log.warning("%s is missing or damaged; its stage will be rebuilt.", damaged)
        return None
    return Output.open(folder)


def run_step(
    step: Step,
    inputs: Mapping[str, Output],
    workspace: Workspace,
    resources: Resources,
    *,
    rerun: bool = False,
    origin: Mapping[str, str] | None = None,
    log_metrics: Callable[[dict[str, float], int], None] = lambda metrics, step: None,
    cluster: Cluster | None = None,
) -> tuple[Output, bool]:
    """The step's output, and whether it had to be built."""
    key = step.key(inputs)
    workspace.hold(key)
    with workspace.lock(key):
        if not rerun and (cached := find(workspace, key)):
            return cached, False

        partial = workspace.folder("partial") / key
        shutil.rmtree(partial if rerun else partial / "out", ignore_errors=True)
        out, scratch = workspace.folder("partial", key, "out"), workspace.folder("partial", key, "scratch")
        context = StepContext(inputs, out, scratch, resources, log_metrics, cluster, origin or {})
        started = time.perf_counter()
        try:
            step.function(context)
        except BadInput as error:
            shutil.rmtree(out if isinstance(error, ResumableError) else partial)
            raise
        manifest = _describe(step, context, workspace, time.perf_counter() - started)
        write_json(out / MANIFEST, asdict(manifest))

        published = workspace.folder("stages", step.stage) / f"{key[:12]}-{uuid.uuid4().hex[:6]}"
        out.rename(published)
        relative = published.relative_to(workspace.root).as_posix()
        write_json(workspace.folder("keys") / f"{key}.json", {"path": relative})
        shutil.rmtree(partial)
        return Output(published, manifest), True


def produce_with_inputs(step: Step, workspace: Workspace, resources: Resources) -> Output:
    """Runs a step and all that it needs, without Prefect or MLflow."""
    inputs = {role: produce_with_inputs(source, workspace, resources) for role, source in step.inputs.items()}
    return run_step(step, inputs, workspace, resources)[0]


def _describe(step: Step, context: StepContext, workspace: Workspace, seconds: float) -> Manifest:
    files = {
        file.relative_to(context.out).as_posix(): {"bytes": file.stat().st_size, "sha256": hash_file(file)}
        for file in sorted(context.out.rglob("*"))
        if file.is_file()
    }
    rows = {table.name: row_count(table) for table in sorted(context.out.iterdir()) if parts(table)}
    return Manifest(
        format=FORMAT_VERSION,
        package_version=version("kgloom"),
        stage=step.stage,
        name=step.name,
        key=step.key(context.inputs),
        digest=hash_json([files, context.facts]),
        settings=step.settings,
        inputs={
            role: {
                "digest": output.manifest.digest,
                "path": output.path.relative_to(workspace.root).as_posix(),
            }
            for role, output in context.inputs.items()
        },
        files=files,
        rows=rows,
        drops=context.drops.rows(),
        facts=context.facts,
        seconds=round(seconds, 3),
        origin=dict(context.origin),
    )
