"""Several runs in one process, as a server or a notebook makes them, each with its own Prefect server."""

import os
import sqlite3
from contextlib import closing

from flows.cli.app import app
from tasks.cleanup import Collector
from tasks.tracking.stores import mlflow_store, prefect_store
from tests.support.corpora import write_source
from tests.support.graph_runs import random_triples, write_recipe
from tests.support.trained_runs import command


def stored(store, query, run):
    with closing(sqlite3.connect(store)) as connection:
        return [name for (name,) in connection.execute(query, (run,))]


def test_a_run_and_then_its_cross_validation_are_both_recorded(workspace, tmp_path, capsys, in_process):
    kgloom, environment = command(workspace, capsys), dict(os.environ)
    source = write_source(tmp_path / "source", [], triples=random_triples(150))
    first = kgloom("run", write_recipe(tmp_path / "mine.yaml", source))
    (source / "triples.tsv").unlink()
    doubt = ("score", "--least-plausible", "--model", "frequency", "--folds", 2, "--top", 3)
    assert len(doubted := kgloom(*doubt)) == 3
    assert dict(os.environ) == environment

    # Asked again, it trains nothing and so records nothing.
    assert kgloom(*doubt) == doubted
    folds, _ = runs = kgloom("runs")
    assert (folds["recipe"], folds["parent"], folds["status"]) == ("mine-folds", first["run"], "finished")
    for run, trainings in zip(runs, (2, 1), strict=True):
        query = "SELECT name FROM task_run WHERE flow_run_id = ? AND state_type = 'COMPLETED'"
        tasks = stored(prefect_store(workspace), query, run["prefect_run"])
        query = "SELECT name FROM runs JOIN tags USING (run_uuid) WHERE key = 'kgloom.run' AND value = ?"
        children = stored(mlflow_store(workspace), query, run["run"])
        assert len(tasks) == len(run["stages"])
        assert tasks.count("train frequency") == children.count("train frequency") == trainings
    assert "triples.tsv" in str(kgloom("lineage", folds["run"]))
    assert kgloom("lineage")["run"] == first["run"]
    assert kgloom("sql", "SELECT count(*) AS n FROM triples") == [{"n": 150}]
    assert Collector(workspace, keep=1).find() == []

    app(["runs", "--workspace", str(workspace.root)], standalone_mode=False)
    mrr = f"{first['metrics']['frequency']['link_prediction']['mrr']:.3f}".lstrip("0")
    assert capsys.readouterr().out.split()[-8:] == [
        *("source", "finished", str(round(first["seconds"])), "9", "0"),
        *("frequency", "mrr", mrr),
    ]
