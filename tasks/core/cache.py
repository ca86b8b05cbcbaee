"""The step cache: the one mechanism behind caching, reruns, crash safety and lineage.

An output is built under `partial/`, flushed and renamed into `stages/` when whole, and only then named by a
pointer in `keys/`.
"""

import logging
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from kgmodels.data.parquet import parts, row_count
from kgmodels.errors import BadInput
from kgmodels.runtime.disk_full import found_no_room, reporting_full_disk
from kgmodels.runtime.durable import publish
from tasks.core.checksums import FileStatus, hash_file, hash_json
from tasks.core.integrity import damaged_file, remember_intact
from tasks.core.local_files import require_unwritten, verify_all
from tasks.core.step import (
    MANIFEST,
    Cluster,
    DamagedOutput,
    Manifest,
    Output,
    Resources,
    ResumableError,
    Step,
    StepContext,
)
from tasks.core.workspace import FORMAT_VERSION, Workspace, read_intact, write_json

ATTEMPT = "attempt.json"

log = logging.getLogger("kgloom")


@dataclass(frozen=True)
class _Pointer:
    path: str


@dataclass(frozen=True)
class _Attempt:
    """What the unfinished work under `partial/` was started with."""

    rerun_by: str | None
    local_files: dict[str, FileStatus]


def find(workspace: Workspace, key: str) -> Output | None:
    """Return the intact output that a key points to, if there is one. A damaged one is named in a warning."""
    file = _pointer_file(workspace, key)
    if not file.is_file():
        return None
    if pointer := read_intact(file, _Pointer):
        return _open_intact(workspace.root / pointer.path, key, workspace)
    # An output's name starts with its key, so a lost pointer need not cost a training.
    folders = sorted(workspace.root.glob(f"stages/*/{key[:12]}-*"), key=lambda path: path.stat().st_mtime_ns)
    output = _open_intact(folders[-1], key, workspace) if folders else None
    log.warning(
        "%s is damaged; %s.", file, "its output was found again" if output else "its step will run again"
    )
    if output and workspace.is_writable:
        _point_to(output, workspace)
    return output


def _open_intact(folder: Path, key: str, workspace: Workspace) -> Output | None:
    manifest = read_intact(folder / MANIFEST, Manifest)
    output = Output(folder, manifest) if manifest and manifest.key == key else None
    if damaged := damaged_file(output, workspace) if output else folder / MANIFEST:
        log.warning("%s is missing or damaged; its step will run again.", damaged)
        return None
    return output


def _pointer_file(workspace: Workspace, key: str) -> Path:
    return workspace.root / "keys" / f"{key}.json"


def _point_to(output: Output, workspace: Workspace) -> None:
    workspace.folder("keys")
    relative = output.path.relative_to(workspace.root).as_posix()
    write_json(_pointer_file(workspace, output.manifest.key), asdict(_Pointer(relative)))


def forget(workspace: Workspace, key: str, folder: Path) -> None:
    """Remove a key's pointer, if it points to that output folder."""
    pointer = read_intact(file := _pointer_file(workspace, key), _Pointer)
    if pointer and workspace.root / pointer.path == folder:
        file.unlink()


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
    """Return a step's output from the cache, or build and publish it.

    Call it inside `Workspace.holding`, which keeps `gc` away from the output until the block ends.

    Args:
        step: The step to run.
        inputs: The output of each of its input steps, by role.
        workspace: Where outputs are kept.
        resources: How much of the machine to use.
        rerun: Start afresh, even if the output is cached. A later try by the same run resumes.
        origin: The calling run, for the manifest. `origin["run"]` is its id.
        log_metrics: Takes a training's metrics and their step number.
        cluster: Workers for the step's shards, in place of a process pool.

    Returns:
        The output, and whether it had to be built.

    Raises:
        BadInput: Also if a local source changed, an input is damaged or the workspace is read-only.
        OSError: With `errno.ENOSPC` if the disk is full, whichever library was writing.
    """
    key, origin = step.key(inputs), origin or {}
    rerun_by = origin.get("run", uuid.uuid4().hex) if rerun else None
    workspace.hold(key)
    with workspace.lock(key):
        cached = find(workspace, key)
        if cached and (not rerun or cached.manifest.origin.get("run") == rerun_by):
            return cached, False
        attempt = _Attempt(rerun_by, verify_all(step.local_files))
        partial = _prepare(workspace, key, attempt)
        out, scratch = partial / "out", partial / "scratch"
        context = StepContext(inputs, out, scratch, resources, log_metrics, cluster, origin)
        try:
            with reporting_full_disk(workspace.root):
                seconds = _build(step, context, attempt, workspace)
                output = _publish(_describe(step, context, workspace, seconds), out, workspace)
        except Exception as error:
            is_final = isinstance(error, BadInput) and not isinstance(error, ResumableError)
            shutil.rmtree(partial if is_final else out, ignore_errors=True)
            raise
        shutil.rmtree(partial)
        # Not before: removing a hard link in the scratch folder changes a file's status.
        remember_intact(output, workspace)
        return output, True


def _prepare(workspace: Workspace, key: str, attempt: _Attempt) -> Path:
    """Return the step's folder under `partial/`, with as much of an earlier try's work as is safe to use."""
    partial = workspace.folder("partial") / key
    earlier = read_intact(partial / ATTEMPT, _Attempt)
    is_new_rerun = attempt.rerun_by is not None and not (earlier and earlier.rerun_by == attempt.rerun_by)
    # The earlier try was never able to check what it had read: a file may have been edited and restored.
    was_written = earlier is not None and earlier.local_files != attempt.local_files
    if was_written and not is_new_rerun and any(partial.glob("scratch/*")):
        log.warning(
            "A source was written or moved since its step was interrupted, so the step starts afresh."
        )
    shutil.rmtree(partial if is_new_rerun or was_written else partial / "out", ignore_errors=True)
    for name in ("out", "scratch"):
        workspace.folder("partial", key, name)
    if attempt.rerun_by or attempt.local_files:
        write_json(partial / ATTEMPT, vars(attempt))
    return partial


def _build(step: Step, context: StepContext, attempt: _Attempt, workspace: Workspace) -> float:
    """Call the step's function and return its seconds. A changed source or input explains its error."""
    started = time.perf_counter()
    try:
        step.function(context)
    except Exception as error:
        if not found_no_room(error, workspace.root):
            require_unwritten(step.local_files, attempt.local_files)
            _require_intact_inputs(context.inputs, workspace, isinstance(error, BadInput))
        raise
    seconds = time.perf_counter() - started
    require_unwritten(step.local_files, attempt.local_files)
    return seconds


def _require_intact_inputs(inputs: Mapping[str, Output], workspace: Workspace, is_explained: bool) -> None:
    for output in inputs.values():
        # A refusal must not wait for a dump to be hashed, but a damaged model is also reported as one.
        thorough = not is_explained or output.manifest.stage == "train"
        if damaged := damaged_file(output, workspace, thorough=thorough):
            raise DamagedOutput(damaged)


def _publish(manifest: Manifest, out: Path, workspace: Workspace) -> Output:
    write_json(out / MANIFEST, asdict(manifest))
    folder = workspace.folder("stages", manifest.stage) / f"{manifest.key[:12]}-{uuid.uuid4().hex[:6]}"
    publish(out, folder)
    _point_to(output := Output(folder, manifest), workspace)
    return output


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
