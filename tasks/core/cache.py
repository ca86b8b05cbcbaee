"""The step cache: the one mechanism behind caching, reruns, crash safety and lineage.

An output is built under `partial/`, renamed into `stages/` when whole, and only then named by a pointer in
`keys/`.
"""

import logging
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib.metadata import version

from kgmodels.data.parquet import parts, row_count
from kgmodels.errors import BadInput
from tasks.core.step import (
    MANIFEST,
    Cluster,
    Manifest,
    Output,
    Resources,
    ResumableError,
    Step,
    StepContext,
    hash_file,
    hash_json,
)
from tasks.core.workspace import FORMAT_VERSION, Workspace, read_json, write_json

log = logging.getLogger("kgloom")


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
