"""A short version of `benchmarks.kills`, and a full disk."""

import os
import resource
import signal

import pytest

from benchmarks.kills import trials
from flows.orchestration.retries import is_transient
from tests.support.corpora import write_source
from tests.support.graph_runs import Graphs, random_triples

RECIPE = """
graph: {path: source}
evaluate: {tasks: [link_prediction]}
resources: {checkpoint_seconds: 0.2}
models:
  transe: {dimension: 4, epochs: 200, device: cpu}
"""


def test_a_killed_run_recovers_to_the_unbroken_ones_tables(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PREFECT", "MLFLOW"))]:
        monkeypatch.delenv(name)
    write_source(tmp_path / "source", [], triples=random_triples(150))
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    assert list(trials(tmp_path / "recipe.yaml", tmp_path, 1, ["train"])) == [True]


def test_a_write_that_finds_no_room_publishes_nothing(tmp_path, workspace):
    graphs = Graphs(tmp_path, workspace)
    source = graphs.source(triples=random_triples(5000, entities=300))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            graphs.run(source, stop_at="examples")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not is_transient(raised.value)
    assert [folder.parent.name for folder in workspace.root.glob("stages/*/*")] == ["fetch"]
    again = graphs.run(source, stop_at="examples")
    assert [stage for stage, *_ in again.built] == ["graph", "split"]
    assert again.outputs[None, "split"].manifest.rows["triples"] == 5000
