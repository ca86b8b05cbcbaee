from dataclasses import replace

import pyarrow as pa
import pytest

from kgmodels.data.example_specs import ENTITY, RELATION, WkGraphs
from kgmodels.data.wk_graph_batch import GraphBatch
from kgmodels.errors import BadInput
from tests.support.corpora import agents, document
from tests.support.stages import drops, rows

ALWAYS = WkGraphs(max_length=64, replicas=1, min_tokens=80, neighbour_probability=1.0, max_neighbours=15)
WORKED = [("A", "r1", "B"), ("A", "r2", "C"), ("B", "r3", "C")]


def test_the_worked_example(make_examples):
    [graph] = rows(make_examples(ALWAYS, [document("{A} fights {B}")], "roberta", train=WORKED), "wk_graphs")
    batch = GraphBatch.read(pa.Table.from_pylist([graph]))
    names = [node.removeprefix("Ġ") for node in graph["nodes"]]
    found = {
        name: (
            graph["node_types"][n],
            graph["positions"][n],
            {names[m] for m in batch.visible[0, n].nonzero()[0]},
        )
        for n, name in enumerate(names)
    }
    clique = {"<s>", "fights", "</s>", "A", "B"}
    assert found == {
        "<s>": (0, 0, clique),
        "fights": (0, 2, clique),
        "</s>": (0, 4, clique),
        "A": (1, 1, clique | {"r1", "r2"}),
        "B": (1, 3, clique | {"r1", "r3"}),
        "C": (1, 3, {"C", "r2", "r3"}),
        "r1": (2, 2, {"r1", "A", "B"}),
        "r2": (2, 2, {"r2", "A", "C"}),
        "r3": (2, 4, {"r3", "B", "C"}),
    }
    assert names[:6] == ["<s>", "fights", "</s>", "A", "B", "C"]


def test_an_anchor_takes_one_position_and_a_later_mention_stays_words(make_examples):
    text = "{A|New Delhi} fights {A|Oslo} [MASK]"
    [graph] = rows(make_examples(ALWAYS, [document(text)], train=[("B", "r", "A")]), "wk_graphs")
    in_order = [node for _, node in sorted(zip(graph["positions"], graph["nodes"], strict=True))]
    assert in_order == ["[CLS]", "A", "fights", "oslo", "[", "m", "##a", "##s", "##k", "]", "[SEP]"]


def test_neighbours_are_capped_and_attached_half_the_time(make_examples):
    hub = [("A", "r", f"t{n}") for n in range(40)]
    request = replace(ALWAYS, replicas=200, neighbour_probability=0.5)
    graphs = rows(make_examples(request, [document("{A} fights")], train=hub), "wk_graphs")
    sizes = [len(graph["triples"]) for graph in graphs]
    assert set(sizes) == {0, 15}
    assert sizes.count(0) == pytest.approx(100, abs=25)
    assert {graph["node_types"].count(RELATION) for graph in graphs} == {0, 15}
    assert {triple["tail"] for graph in graphs for triple in graph["triples"]} == {tail for _, _, tail in hub}


def test_a_graph_never_passes_max_length(make_examples):
    hub = [("A", "r", f"t{n}") for n in range(15)]
    output = make_examples(replace(ALWAYS, max_length=12), [document("{A} fights")], train=hub)
    assert [graph["length"] for graph in rows(output, "wk_graphs")] == [12]
    assert drops(output) == {"neighbour that did not fit in max_length": 11}


def test_sentences_are_joined_up_to_min_tokens_and_blocks_need_an_entity(make_examples):
    text = "{A} fights. Oslo fights. Lima fights. Riga fights. {B} fights."
    output = make_examples(replace(ALWAYS, min_tokens=5), [document(text)], train=WORKED)
    assert [graph["text"] for graph in rows(output, "wk_graphs")] == ["A fights. Oslo fights.", "B fights."]
    assert drops(output) == {"passage without a mention": 1}


def test_held_out_triples_never_reach_a_training_graph(make_examples):
    documents, triples, types = agents()
    train, held_out = triples[::2], triples[1::2]
    others = [(head, "another_relation", tail) for head, _, tail in held_out]
    first, second = (
        make_examples(ALWAYS, documents, split={}, train=train, valid=held[:30], test=held[30:], types=types)
        for held in (held_out, others)
    )
    for table in ("wk_graphs", "valid_wk_graphs", "entity_vocabulary", "relation_vocabulary"):
        assert rows(first, table) == rows(second, table) != []
    graphs = rows(first, "wk_graphs")
    assert {head for head, _, _ in held_out} & {anchor for graph in graphs for anchor in graph["anchors"]}
    assert {tuple(triple.values()) for graph in graphs for triple in graph["triples"]} <= set(train)

    vocabulary = [row["id"] for row in rows(first, "entity_vocabulary")]
    for graph in graphs:
        numbers = [
            n for n, kind in zip(graph["node_ids"], graph["node_types"], strict=True) if kind == ENTITY
        ]
        assert [vocabulary[n] for n in numbers[: len(graph["anchors"])]] == graph["anchors"]


def test_a_corpus_without_mentions_is_refused(make_examples):
    with pytest.raises(BadInput, match="No training document mentions an entity"):
        make_examples(ALWAYS, [document("Nothing here.")], train=WORKED)


def test_a_max_length_beyond_the_encoder_is_refused(make_examples):
    with pytest.raises(BadInput, match="at most 96 tokens"):
        make_examples(replace(ALWAYS, max_length=97), [document("{A}")], "roberta", train=WORKED)
