from collections import Counter
from dataclasses import replace

import pytest
from transformers import AutoTokenizer

from kgmodels.data.example_specs import Replacements, WkGraphs
from kgmodels.errors import BadInput
from tests.support.corpora import document
from tests.support.stages import drops, rows

WINDOWS = Replacements(24, 200, 0.5, "mentions", "facts", 0.4)
FAR = "and " * 30
DOCUMENTS = [
    # Three sentences state the first fact, and one the second.
    *(document(f"{FAR}{{a}} was born in {{Oslo|Riga}} {FAR}{n}.", id=str(n)) for n in range(3)),
    document("{Lima} fights. And {Cairo} and {Oslo} fights {b}! And {a} fights."),
    document(f"{{c}} {FAR}{{Lima}}."),
    document("{d} died in {Lima}."),
]
TRAIN = [("a", "r", "Oslo"), ("b", "r", "Cairo"), ("c", "r", "Lima"), ("b", "s", "Lima")]
TABLES = {"train": TRAIN, "test": [("d", "r", "Lima")]}


def value_of(row):
    return row["mentions"][row["is_replaceable"].index(True)]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_each_training_fact_that_a_sentence_states_gets_equally_many_windows(make_examples, encoders, family):
    output = make_examples(WINDOWS, DOCUMENTS, family, **TABLES)
    examples, tokenizer = rows(output, "replacements"), AutoTokenizer.from_pretrained(encoders[family])
    values = Counter((value_of(row)["original_entity"], row["replica"]) for row in examples)
    assert values == {(town, replica): 1 for town in ("Oslo", "Cairo") for replica in range(200)}
    assert drops(output)["window of a fact whose mentions are over max_length apart"] == 200
    assert [count for reason, count in drops(output).items() if "without a window" in reason] == [1]
    assert len({row["document"] for row in examples}) == 4
    for row in examples:
        value = value_of(row)
        subject, mark = {"Oslo": "a.", "Cairo": "b!"}[value["original_entity"]]
        assert subject in [mention["entity"] for mention in row["mentions"]] and row["text"].endswith(mark)
        assert all(row["text"][one["start"] : one["stop"]] == one["text"] for one in row["mentions"])
        assert row["token_ids"] == tokenizer(row["text"])["input_ids"] and row["length"] <= 24
        assert sum(row["is_replaceable"]) == 1
        if row["masked_start"]:
            assert row["masked_start"] == row["token_starts"][row["is_replaceable"].index(True)]
            assert not value["replaced"]
    written = Counter(value_of(row)["original_text"] for row in examples)
    assert written["Oslo"] == pytest.approx(100, abs=25) and written["Oslo"] + written["Riga"] == 200
    assert sum(row["masked_start"] > 0 for row in examples) == pytest.approx(160, abs=30)


def test_the_control_reads_wklms_windows_under_the_same_masks(make_examples):
    wklm, control = (
        rows(
            make_examples(replace(WINDOWS, replicas=20, replace_probability=p), DOCUMENTS, **TABLES),
            "replacements",
        )
        for p in (0.5, 0.0)
    )
    assert any(not all(row["is_original"]) for row in wklm)
    for own, other in zip(wklm, control, strict=True):
        assert own["masked_start"] == other["masked_start"] and all(other["is_original"])
        assert (own["text"] == other["text"]) == all(own["is_original"])


def test_wk_graphs_take_windows_too_and_a_corpus_without_facts_is_refused(make_examples):
    request = WkGraphs(24, 3, 1, 0.0, 1, "facts")
    graphs = rows(make_examples(request, DOCUMENTS, **TABLES), "wk_graphs")
    assert Counter(tuple(row["anchors"]) for row in graphs) == {("a", "Oslo"): 3, ("Cairo", "Oslo", "b"): 3}
    with pytest.raises(BadInput, match="`windows` to passages"):
        make_examples(request, DOCUMENTS[-1:], **TABLES)
