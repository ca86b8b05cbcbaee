"""A Dask scheduler and two workers, as separate processes on 127.0.0.1."""

import random
import socket
import subprocess
import sys
from concurrent.futures import wait
from contextlib import ExitStack

import psutil
import pytest

from flows.execution.dask_cluster import open_cluster
from flows.execution.runner import Runner
from kgmodels.errors import BadInput
from tasks.core.step import Resources
from tasks.core.workspace import Workspace
from tasks.parse import corpus
from tasks.parse.step import CorpusSettings, parse_step
from tests.support.cli_project import eventually, free_port
from tests.support.dumps import page, wiki

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and the workers' processes."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOCAL]
            process = stack.enter_context(psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(lambda: process.poll() is None and process.kill())
            return process

        start("scheduler", "--port", port := free_port())
        address = f"tcp://127.0.0.1:{port}"
        workers = {
            name: start("worker", address, "--name", name, "--nthreads", "1", "--no-nanny") for name in "ab"
        }
        eventually(
            lambda: all(any(one.raddr for one in worker.net_connections()) for worker in workers.values())
        )
        yield address, workers


def test_a_cluster_gives_the_process_pools_tables_even_if_a_worker_is_killed(tmp_path, dask, monkeypatch):
    monkeypatch.setattr(corpus, "SHARD_CHARACTERS", 20_000)
    rng = random.Random(0)
    pages = (page(f"Town {n}", f"It lies by [[Town {rng.randrange(400)}]]. " * 20) for n in range(400))
    (tmp_path / "wiki.xml").write_bytes(wiki(pages))
    address, workers = dask

    def digest(name, cluster=None):
        workspace, resources = Workspace(tmp_path / name), Resources(workers=2)
        step = parse_step(CorpusSettings(path=str(tmp_path / "wiki.xml")), workspace)
        return Runner(workspace, resources, cluster=cluster).output(step).manifest.digest

    with open_cluster(Resources(cluster=address), Workspace(tmp_path)) as cluster:
        eventually(lambda: cluster.size() == 2)
        assert digest("whole", cluster) == (pooled := digest("pool"))
        submit, lost = cluster.submit, []

        def submit_and_kill(*arguments):
            """The worker is frozen, so it is killed with a shard in hand."""
            future = submit(*arguments)
            if not lost and not wait([future], timeout=1).done:
                lost.append(workers["a"].kill())
            return future

        workers["a"].suspend()
        monkeypatch.setattr(cluster, "submit", submit_and_kill)
        assert digest("broken", cluster) == pooled
        assert lost and cluster.size() == 1


def test_a_scheduler_that_is_down_is_named(workspace, monkeypatch):
    monkeypatch.setattr("flows.execution.dask_cluster.TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        resources = Resources(cluster=f"127.0.0.1:{unlistening.getsockname()[1]}")
        with pytest.raises(BadInput, match="does not answer"), open_cluster(resources, workspace):
            pass
