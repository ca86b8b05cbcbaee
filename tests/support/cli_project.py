"""A user's folder, and the installed command run in it."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.corpora import agents, write_source

KGLOOM = Path(sys.executable).with_name("kgloom")
RECIPE = """
corpus: {path: source/corpus.jsonl}
graph: {path: source}
split: {test: 0.3, test_documents: 0.3}
encoder: ENCODER
models:
  colake: {max_steps: 4, batch_size: 16, max_length: 32, device: cpu}
  wklm: {max_steps: 4, batch_size: 16, max_length: 32, device: cpu, replicas: 2}
"""


class Project:
    def __init__(self, folder, encoder):
        documents, triples, types = agents()
        # Enough text for several shards, so that the number of workers could matter.
        documents = [row | {"text": f"{row['text']}\n{'fights ' * 400}"} for row in documents]
        write_source(folder / "source", documents, triples=triples, types=types)
        (folder / "recipe.yaml").write_text(RECIPE.replace("ENCODER", str(encoder)))
        # A user's own modules must not shadow ours.
        for module in ("tasks", "flows", "kgmodels"):
            (folder / f"{module}.py").write_text("raise SystemExit('shadowed')")
        self.folder, self.workspace = folder, folder / "wörk [1] o'clock"
        self.environment = {}

    def start(self, *arguments, hash_seed=0, program=KGLOOM, errors=subprocess.PIPE):
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("PREFECT", "MLFLOW"))
        }
        return subprocess.Popen(
            [program, *arguments],
            cwd=self.folder,
            env=inherited
            | {"KGLOOM_WORKSPACE": str(self.workspace), "PYTHONHASHSEED": str(hash_seed)}
            | self.environment,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        )

    def json(self, *arguments, **options):
        process = self.start(*arguments, "--json", **options)
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        return json.loads(output)

    @contextmanager
    def serving(self, *arguments):
        """A command that prints its addresses and goes on, such as `ui`. It must stop cleanly on Ctrl-C."""
        log = self.folder / f"{arguments[0]}.log"
        with log.open("w") as errors, self.start(*arguments, "--json", errors=errors) as process:
            try:
                yield json.loads(process.stdout.readline())
                started = psutil.Process(process.pid).children(recursive=True)
            finally:
                process.terminate()
        assert process.returncode == 0, log.read_text()
        assert psutil.wait_procs(started, timeout=10)[1] == []

    def refusal(self, *arguments):
        process = self.start(*arguments)
        output, errors = process.communicate()
        assert (process.returncode, output) == (2, ""), errors
        assert "Traceback" not in errors
        return errors

    def stored(self, store, query, *parameters):
        with closing(sqlite3.connect(self.workspace / store / f"{store}.db")) as connection:
            return connection.execute(query, parameters).fetchall()

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if any(str(self.workspace) in word for word in process.cmdline()):
                    found.append(process)
        return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def having(status, answer):
    return [(stage["stage"], stage["model"]) for stage in answer["stages"] if stage["status"] == status]


def eventually(probe, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found
