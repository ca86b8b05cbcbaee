"""Runs a kgmodels job in a child process, and relays its progress and metrics."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict

from kgmodels.errors import BadInput
from kgmodels.jobs import JOB_FILE, ScoringJob, TrainingJob
from tasks.progress import INDENT, console, progress
from tasks.stage import Build
from tasks.workspace import write_json

# On a CPU torch keeps a kernel for each shape. Batches seldom repeat one, and the full caches hold 2 GB.
SMALL_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}
# Large tensors are mapped afresh at each step, and huge pages spare most of the page faults.
HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}


class JobKilled(RuntimeError):
    """By a signal, as when memory runs out. Another try goes on from its checkpoint."""


def run_job(build: Build, job: TrainingJob | ScoringJob, description: str) -> None:
    write_json(build.scratch / JOB_FILE, asdict(job))
    action = "train" if isinstance(job, TrainingJob) else "evaluate"
    # -P keeps a user's own `kgmodels.py` in the current folder from shadowing ours.
    command = [sys.executable, "-P", "-m", "kgmodels", action, str(build.scratch)]
    environment = SMALL_KERNEL_CACHES | HUGE_PAGES | dict(os.environ)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child,
        ExitStack() as stack,
        ExitStack() as bar,
    ):
        stack.callback(child.kill)
        for line in child.stdout or ():
            event = json.loads(line)
            if event["event"] == "start":
                if "note" in event:
                    console.print(
                        f"{INDENT}{description}: {event['total']:,} {event['unit']} ({event['note']})"
                    )
                bar.close()
                advance = bar.enter_context(
                    progress(description, event["total"], event["unit"], event["done"])
                )
            elif event["event"] == "advance":
                advance(event["amount"])
            elif event["event"] == "metrics":
                build.log_metrics(event["metrics"], event["step"])
            else:
                raise BadInput(f"{description}: {event['message']}")
        if child.wait() < 0:
            raise JobKilled(f"{description}: its process was killed by signal {-child.returncode}.")
        if child.returncode:
            raise RuntimeError(f"{description}: its process ended with status {child.returncode}.")
