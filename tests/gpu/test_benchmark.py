"""`benchmarks/gpu.py`, in its tiny mode."""

import ast
import json
from pathlib import Path

import pytest

from benchmarks import gpu
from kgmodels.registry import model_names
from tests.support.pretend_gpu import pretend_gpu


def test_it_measures_every_model_that_it_can_make_up_examples_for(tmp_path, capsys):
    file = tmp_path / "gpu.json"
    with pretend_gpu():
        assert gpu.main(["--tiny", "--peak-tflops", "2", "--json", str(file)]) == 0
    results = json.loads(file.read_bytes())["models"]
    assert list(results) == model_names()
    measured = {name: found for name, found in results.items() if "skipped" not in found}
    assert results.keys() - measured.keys() == {"extractor", "frequency", "untouched"}
    printed = capsys.readouterr().out
    for name, found in measured.items():
        assert found["examples_per_second"] > 0 and found["share"] == found["tflops"] / 2
        assert found["precision"] == "bf16" and f"| `{name}`" in printed
    # Each triple is two queries, scored against every entity: one product forward, and two backward.
    rate, flops = (measured["complex"][key] for key in ("examples_per_second", "tflops"))
    assert 1e12 * flops / rate == pytest.approx(2 * 3 * 2 * gpu.TINY.entities * 512)


def test_it_needs_nothing_of_kgloom_but_kgmodels():
    nodes = list(ast.walk(ast.parse(Path(gpu.__file__).read_bytes())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    packages = {module.partition(".")[0] for module in modules}
    assert packages & {"kgmodels", "tasks", "flows", "benchmarks", "tools", "tests"} == {"kgmodels"}
