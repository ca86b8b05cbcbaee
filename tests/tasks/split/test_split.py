import itertools
from collections import Counter, defaultdict

import pytest

from kgmodels.errors import BadInput
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.split.step import SplitSettings, split_step
from tests.support.corpora import corpus_steps, document, write_source
from tests.support.stages import drops, rows, run

CHAIN = [(f"e{n}", "next", f"e{n + 1}") for n in range(3000)]


def split(workspace, folder, seed=0, settings=None, **tables):
    graph = graph_step(GraphSettings(path=str(write_source(folder, [], **tables))), None, workspace)
    return run(split_step(SplitSettings(**settings or {}), seed, graph, None), workspace)


def parts(output):
    return {row["head"]: row["split"] for row in rows(output, "triples")}


def test_a_random_split_follows_its_shares_and_its_seed(workspace, tmp_path):
    first, second = (parts(split(workspace, tmp_path, seed, {"test": 0.2}, triples=CHAIN)) for seed in (0, 1))
    assert Counter(first.values()) == pytest.approx({"train": 2100, "valid": 300, "test": 600}, abs=70)
    assert first != second


def test_a_triple_keeps_its_split_when_the_source_grows(workspace, tmp_path):
    small = parts(split(workspace, tmp_path / "small", triples=CHAIN[:500]))
    assert small.items() <= parts(split(workspace, tmp_path / "large", triples=CHAIN[::-1])).items()


def test_the_audit_counts_each_kind_of_leak(workspace, tmp_path, caplog):
    train = [("a", "r", "b"), ("c", "r", "d")]
    test = [("a", "r", "b"), ("d", "r", "c"), ("c", "s", "d"), ("a", "r", "new"), ("b", "r", "d")]
    test += [("a", "r", "new"), ("c", "r", "d", "-1"), ("a", "r", "c", "-1")]
    entities = [("a", "Ant", "It lives in New-York."), ("new", "new york", ""), ("b", "Bee", "A giant.")]
    output = split(
        workspace, tmp_path, train=train, valid=test[4:5], test=test, types=[("b", "d")], entities=entities
    )
    assert {row["finding"]: row["count"] for row in rows(output, "audit") if row["split"] == "test"} == {
        "triples": 5,
        "repeat of a triple in the source": 1,
        "entity without a description": 3,
        "negative that is also a fact": 1,
        "triple in both valid and test": 1,
        "answer named in the other entity's description": 1,
        "triple also in train": 1,
        "mirror or inverse in train": 1,
        "reversed pair in train": 1,
        "same pair in train under another relation": 1,
        "entity in no training triple": 1,
        "relation in no training triple": 1,
        "triple stated by a given type": 1,
    }
    assert "triple also in train, such as a | r | b" in caplog.text


def test_types_come_from_training_triples_only(workspace, tmp_path):
    train = [("a", "P31", "ant"), ("a", "eats", "b"), ("g", "P31", "ant")]
    test = [("c", "P31", "cat"), ("a", "fears", "b")]
    output = split(workspace, tmp_path, train=train, test=test, types=[("g", "given")])
    types = {row["id"]: row["types"] for row in rows(output, "entities")}
    assert [types[id] for id in "abcg"] == [["ant"], ["value of eats"], [], ["given"]]
    assert [row["number"] for row in rows(output, "entities")] == list(range(len(types)))
    only = split(workspace, tmp_path, settings={"implied_types": "only"}, train=train, test=test)
    types = {row["id"]: row["types"] for row in rows(only, "entities") if row["types"]}
    assert types == {"ant": ["value of P31"], "b": ["value of eats"]}


def test_a_given_split_needs_split_files(workspace, tmp_path):
    with pytest.raises(BadInput, match="no train"):
        split(workspace, tmp_path, settings={"kind": "given"}, triples=CHAIN[:1])


def test_one_document_is_always_left_for_training(workspace, tmp_path):
    folder = write_source(tmp_path, [document("{a} fights.")], triples=CHAIN[:1])
    output = run(corpus_steps(folder, workspace, valid_documents=0, test_documents=0.99)["split"], workspace)
    assert [row["split"] for row in rows(output, "document_splits")] == ["train"]


PAIRS = [(f"e{a}", "r", f"e{b}") for a, b in itertools.permutations(range(40), 2)]


def entities_by_split(output):
    found = defaultdict(set)
    for row in rows(output, "triples"):
        found[row["split"]] |= {row["head"], row["tail"]}
    return found


def test_an_inductive_split_keeps_every_triple_within_its_disjoint_entity_sets(workspace, tmp_path):
    output = split(
        workspace, tmp_path, settings={"kind": "inductive", "valid": 0.25, "test": 0.25}, triples=PAIRS
    )
    sets = entities_by_split(output)
    assert sum(map(len, sets.values())) == len(set.union(*sets.values())) == 40
    sizes = {name: len(members) * (len(members) - 1) for name, members in sets.items()}
    assert output.manifest.facts["triples"] == sizes
    assert sizes.keys() == {"train", "valid", "test"}
    assert list(drops(output).values()) == [len(PAIRS) - sum(sizes.values())]


def test_an_open_world_triple_joins_one_unseen_entity_to_a_seen_one(workspace, tmp_path):
    output = split(
        workspace, tmp_path, settings={"kind": "open_world", "valid": 0.25, "test": 0.25}, triples=PAIRS
    )
    sets = entities_by_split(output)
    seen = sets["train"]
    assert (sets["valid"] - seen).isdisjoint(sets["test"] - seen)
    for row in rows(output, "triples"):
        assert (row["head"] in seen) + (row["tail"] in seen) == (2 if row["split"] == "train" else 1)
    unseen = 40 - len(seen)
    assert list(drops(output).values()) == [unseen * (unseen - 1)] != [0]


def test_a_random_split_of_a_given_one_holds_each_triple_once(workspace, tmp_path):
    tables = {"train": CHAIN[:200], "test": [*CHAIN[150:300], ("x", "next", "y", "-1")]}
    output = split(workspace, tmp_path, settings={"kind": "random"}, **tables)
    assert (output.manifest.rows["triples"], output.manifest.rows["negatives"]) == (300, 1)
