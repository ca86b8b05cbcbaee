"""Runs kgmodels' jobs in the test's process, which saves the seconds that a child takes to import torch."""

import importlib
from contextlib import contextmanager

import pytest

from kgmodels.__main__ import MODULES
from kgmodels.jobs.train import JOB_FILE
from tasks.core.workspace import write_json

CALLERS = ("tasks.train.step", "tasks.evaluate.results", "tasks.probes.context")


def run_here(context, job, description):
    def report(event):
        if event["event"] == "metrics":
            context.log_metrics(event["metrics"], event["step"])

    write_json(context.scratch / JOB_FILE, vars(job))
    getattr(importlib.import_module(MODULES[job.action]), job.action)(context.scratch, report)


@contextmanager
def jobs_in_process():
    with pytest.MonkeyPatch.context() as patch:
        for module in CALLERS:
            patch.setattr(f"{module}.run_job", run_here)
        yield
