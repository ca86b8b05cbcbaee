import itertools
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from kgmodels.data.example_specs import Passages, Replacements
from tasks.core.drops import Drops
from tasks.examples.chunking import cut_passages
from tasks.examples.substitutes import Substitute, substituted
from tasks.examples.tokenization import EncoderTokenizer
from tests.support.corpora import TOWNS, agents, document
from tests.support.stages import drops, rows

PAPER = Replacements(max_length=64, replicas=10, replace_probability=0.5, substitutes="aliases")
ALWAYS = replace(PAPER, replicas=1, replace_probability=1.0)
EDGE = [("x", "r", "y")]
TOWN_TYPES = [(town, "town") for town in TOWNS]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_substitutes_share_a_type_are_never_adjacent_and_slice_back(make_examples, encoders, family):
    marked = "{Agent 1} fights {Oslo}, {Agent 2} and {New Delhi}, {Lima} and {Riga}."
    types = agents(5)[2]
    request = replace(PAPER, replicas=300)
    output = make_examples(
        request, [document(marked)], family, train=EDGE, types=types, aliases=[("Oslo", "Tøn 😀")]
    )
    tokenizer = AutoTokenizer.from_pretrained(encoders[family])
    examples = rows(output, "replacements")
    assert [row["replica"] for row in examples] == list(range(300))
    for row in examples:
        mentions = row["mentions"]
        assert not any(a["replaced"] and b["replaced"] for a, b in itertools.pairwise(mentions))
        assert row["token_ids"] == tokenizer(row["text"])["input_ids"]
        assert row["is_original"] == [not mention["replaced"] for mention in mentions]
        restored = row["text"]
        for mention, start, stop in reversed(
            [*zip(mentions, row["token_starts"], row["token_stops"], strict=True)]
        ):
            assert row["text"][mention["start"] : mention["stop"]] == mention["text"]
            spaced = " " * (mention["start"] > 0) + mention["text"]
            assert row["token_ids"][start:stop] == tokenizer(spaced, add_special_tokens=False)["input_ids"]
            assert dict(types)[mention["entity"]] == dict(types)[mention["original_entity"]]
            assert mention["replaced"] == (mention["entity"] != mention["original_entity"])
            restored = restored[: mention["start"]] + mention["original_text"] + restored[mention["stop"] :]
        assert restored == document(marked)["text"]
    flags = [mention["replaced"] for row in examples for mention in row["mentions"]]
    assert sum(flags) / len(flags) == pytest.approx(0.35, abs=0.04)
    assert any("Tøn 😀" in row["text"] for row in examples)


def test_a_lone_type_or_a_namesake_is_skipped_and_later_offsets_shift(make_examples):
    output = make_examples(
        ALWAYS,
        [document("{sun|Sun} and {paris1|Paris} and {Oslo} fights {sun|Sun}")],
        train=EDGE,
        entities=[("paris1", "Paris"), ("paris2", "PARIS")],
        types=[("sun", "star"), ("paris1", "p"), ("paris2", "p"), ("Oslo", "town"), ("New Delhi", "town")],
    )
    [row] = rows(output, "replacements")
    assert row["text"] == "Sun and Paris and New Delhi fights Sun"
    assert row["is_replaceable"] == [False, True, True, False]
    assert [(m["start"], m["stop"]) for m in row["mentions"]] == [(0, 3), (8, 13), (18, 27), (35, 38)]
    assert drops(output) == {
        "mention not replaced: no other entity has its type": 1,
        "mention not replaced: drew the same entity or name": 1,
    }


def test_matched_substitutes_are_real_mentions_put_in_as_often_as_taken_out(make_examples):
    towns = ["{Oslo|oslo}"] * 14 + ["{Lima}"] * 4 + ["{Riga}"] * 2
    documents = [document(f"A fights in {town}.", id=str(n)) for n, town in enumerate(towns)]
    request = replace(ALWAYS, replicas=200, substitutes="matched")
    examples = rows(make_examples(request, documents, train=EDGE, types=TOWN_TYPES), "replacements")
    swaps = [mention for row in examples for mention in row["mentions"] if mention["replaced"]]
    # 4,000 draws, of which a share p (1 - p) takes out a string whose own share is p.
    expected = pytest.approx({"oslo": 840, "Lima": 640, "Riga": 360}, rel=0.12)
    assert Counter(mention["text"] for mention in swaps) == expected
    assert Counter(mention["original_text"] for mention in swaps) == expected


def test_a_long_sentence_is_cut_between_mentions_and_the_control_reads_the_same_text(make_examples):
    documents = [document(" and ".join(["{New Delhi}"] * 30))]
    examples = rows(make_examples(replace(ALWAYS, max_length=12), documents, train=EDGE), "replacements")
    assert max(row["length"] for row in examples) <= 12
    assert sum(len(row["token_starts"]) for row in examples) == 30
    assert " ".join(row["text"] for row in examples) == documents[0]["text"]
    control = rows(make_examples(Passages(12), documents, train=EDGE), "passages")
    assert [row["token_ids"] for row in control] == [row["token_ids"] for row in examples]


def test_a_mention_pushed_past_the_end_loses_its_label_and_is_counted(make_examples):
    output = make_examples(
        replace(ALWAYS, max_length=8),
        [document("{Oslo} fights {Lima}")],
        train=EDGE,
        types=[("Oslo", "t"), ("abcde", "t")],
    )
    [row] = rows(output, "replacements")
    assert (row["length"], row["token_starts"], row["token_stops"]) == (8, [1], [6])
    assert drops(output) == {"mention not labelled: past max_length, or without a token of its own": 1}


def test_held_out_triples_do_not_change_replacements(make_examples):
    documents, triples, _ = agents(20)
    typed = [(f"Agent {n}", "P31", "agent") for n in range(20)]
    first, second = (
        rows(make_examples(PAPER, documents, train=triples[::2] + typed[:10], test=test), "replacements")
        for test in (typed[10:], triples[1::2])
    )
    assert first == second
    assert any(mention["type"] == "agent" for row in first for mention in row["mentions"])


def test_spaces_round_a_given_mention_stay_in_the_text(make_examples):
    documents = [document("A fights{Oslo| Oslo }and B")]
    output = make_examples(ALWAYS, documents, train=EDGE, types=[("Oslo", "town"), ("Lima", "town")])
    assert [row["text"] for row in rows(output, "replacements")] == ["A fights Lima and B"]


def test_substitutes_from_mentions_draw_each_entity_alike_in_the_corpus_wording(make_examples):
    towns = ["{Oslo|oslo}"] * 16 + ["{Lima}"] * 2 + ["{Riga}"] * 2
    documents = [document(f"A fights in {town}.", id=str(n)) for n, town in enumerate(towns)]
    request = replace(ALWAYS, replicas=300, substitutes="mentions")
    examples = rows(make_examples(request, documents, train=EDGE, types=TOWN_TYPES), "replacements")
    for_lima = Counter(
        row["mentions"][0]["text"] for row in examples if row["mentions"][0]["original_text"] == "Lima"
    )
    assert for_lima == pytest.approx({"oslo": 300, "Riga": 300}, rel=0.15)


TEXTS = st.lists(
    st.sampled_from([*"ab1 .,\n[é\u0301\u200b\xa0中한≠😀", "fights", " Oslo"]), min_size=1, max_size=14
).map("".join)


@pytest.mark.parametrize("family", ["bert", "roberta"])
@settings(max_examples=200)
@given(pieces=st.lists(TEXTS, min_size=3, max_size=3), substitute=TEXTS, max_length=st.integers(5, 30))
def test_tokens_that_are_cut_and_spliced_are_those_of_a_fresh_reading(
    encoders, family, pieces, substitute, max_length
):
    tokens, (before, name, after) = EncoderTokenizer(encoders[family] / "tokenizer.json", 96, 2, 3), pieces
    mention = {"start": len(before), "stop": len(before + name) + 1, "entity": "x", "pools": None}
    row = {
        "id": "d",
        "text": f"{before}x{name}{after}",
        "sentence_starts": [0],
        "mentions": [mention],
        "held_out": None,
    }
    for passage in cut_passages(pa.Table.from_pylist([row]), tokens, max_length, max_length, Drops()):
        for copy in (passage, substituted(passage, {0: Substitute("y", substitute, "t")}, tokens)):
            fresh = tokens.tokenizer.encode(copy.text, add_special_tokens=False)
            assert copy.tokenised == (fresh.ids, fresh.offsets)
