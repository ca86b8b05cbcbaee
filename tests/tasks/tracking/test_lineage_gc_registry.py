"""Lineage, `gc` and the registry, on runs made in this process with a real MLflow store."""

import hashlib
import os
import subprocess
import sys

import pytest

from flows.recipes.loader import load_recipe
from kgmodels.errors import BadInput
from tasks.cleanup import Collector
from tasks.core.workspace import Workspace
from tasks.runs.lineage import Lineage, tree_lines
from tasks.runs.records import RunRecord
from tasks.tracking.champion import compare_models
from tasks.tracking.registry import register
from tasks.tracking.tracker import Tracker
from tests.support.corpora import write_source
from tests.support.graph_runs import TRANSE, entities_of, random_triples, slow_rank
from tests.support.trained_runs import command, recorded_run

TRIPLES = random_triples(150)
HOLDER = """
import sys, pathlib, tasks.core.workspace
workspace = tasks.core.workspace.Workspace(pathlib.Path(sys.argv[1]))
workspace.hold(sys.argv[2])
print(flush=True)
input()
"""


@pytest.fixture
def run(tmp_path, workspace):
    def make(models=None, registry=None, tracked=False, **tables):
        source = write_source(tmp_path / "source", [], **tables or {"triples": TRIPLES})
        settings = {"graph": {"path": str(source)}, "models": models or {"frequency": {}}}
        settings |= {"evaluate": {"tasks": ["link_prediction"]}, "registry": registry or {}}
        return recorded_run(workspace, tracked=tracked, **settings)

    return make


def output(record, stage, workspace):
    return next(found for found in record.stages if found.stage == stage).output(workspace)


def logged(record, workspace):
    """What `register` takes, of a tracked run."""
    [uri] = (step.mlflow_model for step in record.stages if step.stage == "train")
    model, split = output(record, "train", workspace), output(record, "split", workspace)
    return Tracker(workspace).client, "mine", uri, model, split


def test_lineage_reaches_the_checksum_and_a_comparison_names_what_differed(run, workspace, tmp_path, capsys):
    kgloom = command(workspace, capsys)
    first = run({"transe": TRANSE})
    before = hashlib.sha256((tmp_path / "source/triples.tsv").read_bytes()).hexdigest()
    run({"transe": TRANSE | {"epochs": 2}, "frequency": {"model": "frequency"}}, triples=TRIPLES[1:])

    [tree] = kgloom("lineage", first.run)["trees"]
    assert tree["metric"] == {"mrr": first.metrics["transe"]["link_prediction"]["mrr"]}
    trail = []
    while tree["inputs"]:
        trail.append((tree := tree["inputs"][-1])["stage"])
    assert trail == ["train", "examples", "split", "graph", "fetch"]
    assert tree["settings"]["files"][0]["sha256"] == before
    assert "\n".join(tree_lines(Lineage.of(first, workspace).trees(), first.run)).count(before) == 1

    differing = {row.pop("what"): row for row in kgloom("lineage", "--against", first.run)["differences"]}
    assert differing.keys() == {"models.transe.epochs", "models.frequency.model", "source graph triples.tsv"}
    assert differing["models.transe.epochs"] == {"run": 2, "against": 1}
    assert differing["source graph triples.tsv"]["against"] == f"sha256 {before}"


def test_gc_frees_what_it_said_and_spares_kept_and_registered_runs(run, workspace, capsys):
    kgloom = command(workspace, capsys)
    registered, old, new = (run(triples=TRIPLES[cut:], tracked=cut < 60) for cut in (0, 30, 60))
    register(*logged(registered, workspace))
    copy = Tracker(workspace).own_folder(logged(old, workspace)[2])
    run({"transe": TRANSE}, triples=TRIPLES[60:])
    resumable, abandoned = workspace.folder("partial", "a"), workspace.folder("partial", "b")
    os.utime(abandoned, (0, 0))
    assert [found["path"] for found in kgloom("gc", "--dry-run")["outputs"]] == [str(abandoned)]

    said = kgloom("gc", "--keep", 1, "--dry-run")
    assert {found["path"] for found in said["outputs"]} == {
        str(abandoned),
        *(str(workspace.root / s.path) for s in old.stages),
    }
    traced = kgloom("lineage", old.run)
    assert kgloom("gc", "--keep", 1) == said | {"freed": True}
    assert not any(map(os.path.exists, [copy, *(found["path"] for found in said["outputs"])]))
    assert resumable.exists() and kgloom("lineage", old.run) == traced
    for kept in (registered, new):
        assert kgloom("sql", "SELECT count(*) AS n FROM ranks", "--run", kept.run)[0]["n"]
    with pytest.raises(BadInput, match="has freed"):
        kgloom("sql", "FROM ranks", "--run", old.run)
    again = run(triples=TRIPLES[30:], tracked=True)
    assert again.metrics == old.metrics
    assert Tracker(workspace).own_folder(logged(again, workspace)[2])


def test_gc_spares_the_steps_that_a_running_run_lists_and_no_longer_once_it_ends(run, workspace):
    finished = run()
    record = RunRecord("refresh", finished.settings, stages=finished.stages[:3])
    paths = [workspace.root / step.path for step in finished.stages]

    def listed():
        return {found.folder for found in Collector(workspace, keep=0).find()}

    with record.running(workspace):
        assert listed() == set(paths[3:])
    assert listed() == set(paths)


def test_gc_spares_an_output_that_a_run_takes_up_after_it_was_listed(run, workspace):
    split = output(run(), "split", workspace)
    collector = Collector(Workspace(workspace.root), keep=0)
    found = collector.find()
    holding = [sys.executable, "-c", HOLDER, workspace.root, split.manifest.key]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert [item.folder for item in found if not collector.free(item)] == [split.path]
        holder.communicate(b"\n")
    assert list(workspace.root.glob("stages/*/*")) == [split.path]


def test_two_models_are_compared_on_the_same_queries_and_none_that_either_model_trained_on(run, workspace):
    newcomers = [("new", "r0", "e1"), ("new", "r1", "e2")]
    older = TRIPLES[:70]
    train, valid = [*TRIPLES[:60], *TRIPLES[100:140], newcomers[0]], [*TRIPLES[60:100], newcomers[1]]
    holder = output(run(train=older, valid=TRIPLES[70:80], test=TRIPLES[140:]), "train", workspace)
    record = run(train=train, valid=valid, test=TRIPLES[140:])
    compared = compare_models(
        output(record, "train", workspace).path, holder.path, output(record, "split", workspace).path
    )

    def slow_mrr(learned):
        total, known = 0, entities_of(learned)
        for triple in valid[10:]:
            for side, place in (("head", 0), ("tail", 2)):

                def count(asked, place=place):
                    return sum(fact[1] == asked[1] and fact[place] == asked[place] for fact in learned)

                total += triple[0] in known and 1 / slow_rank(triple, side, known, train + valid, count)
        return total / 62

    assert (compared.queries, compared.challenger, compared.holder) == pytest.approx(
        (62, slow_mrr(train), slow_mrr(older))
    )


def test_only_a_better_model_becomes_the_champion(run, workspace):
    valid = [(f"e{number}", "likes", "e0") for number in range(6, 12)]
    outcomes = []
    for liked in ("e1", "e0", "e2", "e0"):
        train = TRIPLES + [(f"e{number}", "likes", liked) for number in range(3, 6)]
        arguments = logged(
            run(train=train, valid=valid, test=[("e1", "likes", "e2")], tracked=True), workspace
        )
        found = register(*arguments)
        champion = arguments[0].get_model_version_by_alias("mine", "champion").version
        outcomes.append((found["version"], found["champion"], int(champion)))
    assert outcomes == [(1, True, 1), (2, True, 2), (3, False, 2), (2, True, 2)]


def test_a_model_that_cannot_be_compared_is_refused_before_it_is_trained(run):
    with pytest.raises(BadInput, match="Did you mean 'frequency'"):
        run(registry={"name": "mine", "model": "frequncy"})
    with pytest.raises(BadInput, match=r"registry\.name cannot be"):
        load_recipe("graph", ["registry.name=a' OR 'b"])
