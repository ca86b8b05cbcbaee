"""Steps and their outputs.

A step turns input folders and settings into one immutable folder. Its cache key is a hash of the step's
version, its settings and its inputs' digests. `tasks.core.cache` runs steps and stores their outputs.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.core.settings import Section
from tasks.core.workspace import read_json

STAGES = ("fetch", "parse", "graph", "split", "link", "examples", "train", "evaluate", "report")
MANIFEST = "manifest.json"
FREED = "freed"
"""Holds the manifests of outputs that `gc` has removed, under their old paths."""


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
