"""Kills a run with `kill -9` at random moments, and checks that the same command then recovers.

Each trial has an empty workspace. The stages take turns, and the moment is drawn within one of its steps.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tasks.core.step import Output
from tasks.core.workspace import Workspace
from tasks.runs.records import list_runs

RECIPE = """
corpus: {path: "kgloom:sample"}
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate: {tasks: [replacement_detection], max_documents: 30}
resources: {checkpoint_seconds: 0.5}
models:
  wklm: {replicas: 2, max_steps: 40, batch_size: 8, max_length: 48, device: cpu}
"""
UNFINISHED = {
    "prefect": """SELECT name FROM flow_run WHERE state_type IN ('PENDING', 'RUNNING')
        UNION ALL SELECT name FROM task_run WHERE state_type IN ('PENDING', 'RUNNING')""",
    "mlflow": "SELECT name FROM runs WHERE status = 'RUNNING'",
}


def command(recipe: Path, workspace: Path) -> list[str | Path]:
    return [Path(sys.executable).with_name("kgloom"), "run", recipe, "--workspace", workspace, "--json"]


def finish(recipe: Path, workspace: Path) -> dict[str, Any]:
    done = subprocess.run(command(recipe, workspace), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def kill(recipe: Path, workspace: Path, steps: int, seconds: float, whole_group: bool) -> None:
    """Start a run, and kill it `seconds` after its first `steps` steps have finished."""
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(recipe, workspace), start_new_session=True, **quiet) as process:
        while process.poll() is None:
            records = list_runs(Workspace(workspace))
            if records and len(records[0].stages) >= steps and any(workspace.glob("partial/*")):
                break
            if records and len(records[0].stages) > steps:
                break
            time.sleep(0.005)
        time.sleep(seconds)
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)


def outcome(answer: dict[str, Any]) -> tuple[Any, ...]:
    """Return a run's metrics and its steps' digests, which cover every byte. The report names its run."""
    paths = (Path(step["path"]) for step in answer["stages"] if step["stage"] != "report")
    return answer["metrics"], [Output.open(path).manifest.digest for path in paths]


def unfinished(workspace: Path) -> Iterator[str]:
    for store, query in UNFINISHED.items():
        with closing(sqlite3.connect(workspace / store / f"{store}.db")) as connection:
            yield from (f"{name} in {store}" for (name,) in connection.execute(query))


def trials(recipe: Path, folder: Path, count: int, stages: Sequence[str] = ()) -> Iterator[bool]:
    unbroken, rng = finish(recipe, folder / "unbroken"), random.Random(0)
    steps = unbroken["stages"]
    stages = stages or list(dict.fromkeys(step["stage"] for step in steps))
    for number in range(count):
        stage, workspace = stages[number % len(stages)], folder / str(number)
        place = rng.choice([place for place, step in enumerate(steps) if step["stage"] == stage])
        seconds = rng.uniform(0, steps[place]["seconds"])
        kill(recipe, workspace, place, seconds, whole_group=number % 2 == 0)
        [killed] = list_runs(Workspace(workspace))
        is_same = outcome(finish(recipe, workspace)) == outcome(unbroken)
        left = list(unfinished(workspace))
        print(
            f"{seconds:4.1f} s into {stage}: {killed.status} after {len(killed.stages)} steps; "
            f"{'the same' if is_same else 'OTHER'} tables and metrics; "
            f"still running: {', '.join(left) or 'none'}",
            flush=True,
        )
        yield is_same and not left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    count = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as folder:
        (recipe := Path(folder, "kills.yaml")).write_text(RECIPE, encoding="utf-8")
        recovered = sum(trials(recipe, Path(folder), count))
    print(f"{recovered} of {count} recovered")
    sys.exit(recovered < count)


if __name__ == "__main__":
    main()
