"""Facts that are stored both ways. `drugs.csv` is model-written."""

import io
import itertools
import random
from collections import Counter
from pathlib import Path
from statistics import mean
from types import SimpleNamespace

import pytest
from rich.console import Console

from flows.cli.output import show_results
from tasks.core.cache import run_step
from tasks.core.step import Resources
from tasks.inference.error_detection import fold_step
from tasks.runs.results import collect_results, format_metric, result_rows
from tests.support.stages import rows

DRUGS = Path(__file__).with_name("drugs.csv")
LINKS = "link_prediction"
BACK = {"parent": ["child"], "child": ["parent", "mother"], "mother": ["child"]}


def family(seed=0):
    """`knows` is mostly mirrored, `child` reverses `parent` and the rarer `mother`, and `likes` is noise."""
    rng = random.Random(seed)
    pairs = list(itertools.permutations([f"p{number}" for number in range(40)], 2))
    triples = [(a, "likes", b) for a, b in rng.sample(pairs, 200)] + [("p1", "knows", "p1")]
    for number, (a, b) in enumerate(rng.sample(pairs, 150)):
        triples += [(a, "knows", b), (b, "knows", a)][: 1 + (number % 5 > 0)]
    for number, (a, b) in enumerate(rng.sample(pairs, 150)):
        triples += [(a, "parent", b), (b, "child", a), (a, "mother", b)][: 1 + number % 3]
    return sorted(set(triples))


def splits_of(output):
    return {(row["head"], row["relation"], row["tail"]): row["split"] for row in rows(output, "triples")}


def reverses_of(triple):
    head, relation, tail = triple
    return [
        (tail, back, head) for back in [relation, *BACK.get(relation, ())] if (tail, back, head) != triple
    ]


def separated(splits):
    return [
        one for one in splits for other in reverses_of(one) if splits.get(other, splits[one]) != splits[one]
    ]


def split(graphs, source, **settings):
    return graphs.run(source, until="split", split=settings).outputs[None, "split"]


def printed(results):
    record = SimpleNamespace(results=results, gains=[], settings={"evaluate": {"split": "test"}})
    show_results(record, Console(file=(file := io.StringIO())))
    return file.getvalue()


@pytest.mark.parametrize("kind", ["random", "transductive", "inductive", "open_world"])
def test_every_kind_of_split_keeps_a_fact_with_its_reverses(graphs, kind, caplog):
    output = split(graphs, graphs.source(triples=family()), kind=kind, valid=0.25, test=0.25)
    splits = splits_of(output)
    assert {name for one, name in splits.items() if set(reverses_of(one)) & splits.keys()} == {
        "train",
        "valid",
        "test",
    }
    assert separated(splits) == []
    assert "reversed" not in caplog.text


def test_folds_keep_a_fact_with_its_reverses(graphs, workspace):
    whole = split(graphs, graphs.source(triples=family()))
    folds = [
        splits_of(run_step(fold_step(number, 2, 0), {"split": whole}, workspace, Resources(workers=1))[0])
        for number in range(2)
    ]
    assert [separated(fold) for fold in folds] == [[], []]
    assert sorted(one for fold in folds for one, name in fold.items() if name == "test") == family()


def test_inverses_are_found_from_the_data_and_other_triples_stay_where_they_were(graphs):
    source = graphs.source(triples=family())
    output, before = split(graphs, source), splits_of(split(graphs, source, keep_reverses_together=False))
    found = {(row["relation"], row["inverse"]) for row in rows(output, "inverses")}
    assert found == {(one, back) for one in BACK for back in BACK[one]}
    splits = splits_of(output)
    lone = [one for one in splits if not set(reverses_of(one)) & splits.keys()]
    assert len(lone) > 150
    assert [splits[one] for one in lone] == [before[one] for one in lone]
    assert separated(before)


def test_a_triple_that_goes_back_to_training_takes_its_inverse_along(graphs):
    ring = [(f"e{n}", "near", f"e{(n + step) % 30}") for n in range(30) for step in range(1, 14)]
    ring += [(f"e{n}", "holds", f"e{(n + 15) % 30}") for n in range(15)]
    source = graphs.source(triples=ring)
    drawn = splits_of(split(graphs, source, test=0.5))
    # The rare relation sorts after its inverse, so each pair is drawn as its `holds` triple was.
    held = [one for one, name in drawn.items() if one[1] == "holds" and one[0] < one[2] and name == "test"]
    rare = [(tail, "rare", head) for head, _, tail in held]
    assert len(rare) >= 3
    splits = splits_of(split(graphs, graphs.source(triples=ring + rare), kind="transductive", test=0.5))
    assert {splits[one] for one in held + rare} == {"train"}


@pytest.mark.parametrize(("together", "mirrored"), [(True, 0), (False, 50)])
def test_the_drug_interactions(graphs, together, mirrored, caplog):
    splits = splits_of(split(graphs, DRUGS, keep_reverses_together=together))
    test = [one for one, name in splits.items() if name == "test"]
    assert sum(splits.get(one[::-1]) == "train" for one in test) == mirrored
    assert Counter(splits.values()) == pytest.approx({"train": 626, "valid": 78, "test": 78}, abs=25)
    assert ("50 of 86 test triples" in caplog.text) != together


def test_a_given_split_is_kept_and_reported_with_and_without_its_reverses(graphs, caplog):
    triples = family()
    random.Random(0).shuffle(triples)
    train, test = triples[100:], triples[:100]
    leaked = {one for one in test if set(reverses_of(one)) & set(train)}
    run = graphs.run(graphs.source(train=train, test=test), f"evaluate.tasks={LINKS}")
    assert f"{len(leaked)} of 100 test triples are in training reversed" in caplog.text

    ranks = rows(run.outputs["frequency", LINKS], "ranks")
    rest = [row for row in ranks if (row["head"], row["relation"], row["tail"]) not in leaked]
    metrics = run.metrics(LINKS)
    assert (metrics["queries"], metrics["with_reverse_queries"]) == (200, 2 * len(leaked))
    assert metrics["mrr"] == pytest.approx(mean(1 / row["rank"] for row in ranks))
    assert metrics["without_reverse_mrr"] == pytest.approx(mean(1 / row["rank"] for row in rest))

    results = collect_results([("frequency", LINKS, None, run.result(LINKS))])
    both = [format_metric(metrics[name]) for name in ("mrr", "without_reverse_mrr")]
    row = next(line for line in printed(results).splitlines() if line.startswith("frequency")).split()
    assert [row[3], row[-1]] == both
    assert f"{2 * len(leaked)} of 200 queries ask for a fact that training has reversed" in printed(results)
    assert result_rows(results)[0]["note"].endswith(f"the rest score {both[1]}")


def test_a_good_run_prints_no_warning_whatever_its_baseline_is_called(graphs):
    models = {"counts": {"model": "frequency"}}
    run = graphs.run(DRUGS, split={"test": 0.2}, models=models)
    results = collect_results(
        ("counts", task, None, run.result(task, "counts"))
        for task in (LINKS, "relation_prediction", "triple_classification")
    )
    assert "counts" in printed(results)
    assert "Notes" not in printed(results)
    assert "without reverses" not in printed(results)
