import pytest
from sklearn.metrics import roc_auc_score

from kgmodels.registry import model_class
from tasks.evaluate.results import EvaluateSettings
from tasks.evaluate.step import evaluate_step
from tasks.examples.step import examples_step
from tasks.fetch.encoders import encoder_step, resolve_encoder
from tasks.train import step as train
from tests.support.corpora import ALL_FOR_TRAINING, TOWNS, agents, corpus_steps, document, write_source
from tests.support.encoders import build_encoder
from tests.support.stages import drops, rows, run


@pytest.fixture
def evaluate(tmp_path, workspace, encoders, in_process):
    def make(model, task, documents, split, values, **tables):
        source = resolve_encoder(str(encoders["bert"]), workspace)
        inputs = corpus_steps(write_source(tmp_path / "source", documents, **tables), workspace, **split)
        inputs["encoder"] = encoder_step(source)
        kind = model_class(model)
        settings = kind.Settings(max_length=32, device="cpu", precision="fp32", **values)
        request = kind.examples(settings)
        inputs = inputs | {
            "model": train.train_step(model, settings, 0, source, examples_step(request, 0, inputs))
        }
        output = run(evaluate_step(task, EvaluateSettings(), request, 0, inputs), workspace)
        return output, output.manifest.facts["result"]

    return make


def test_the_count_baselines_by_hand(evaluate):
    training = [("a", "r1", "x"), ("b", "r1", "x"), ("c", "r2", "x"), ("d", "r3", "y"), ("e", "r3", "y")]
    training += [("f", "r3", "y")]
    test = [("d", "r2", "x"), ("c", "r3", "x"), ("a", "r1", "y")]
    documents = [document("{d} fights {x}."), document("{c} fights {x}.\n{a} fights.\n{y} fights.")]
    task = ("colake", "wk_completion", documents, ALL_FOR_TRAINING, {"max_steps": 0})
    output, result = evaluate(*task, train=training, test=test)
    metrics = result["metrics"]
    # x is a tail of r1 twice and r2 once. (d, r2, x) comes second; so does (c, r3, x), with r2 filtered out.
    assert metrics["baseline_tail_counts_mrr"] == 0.5
    # d has r3, then r1 is commoner than r2: third. c has only the filtered r2, and r3 is commonest: first.
    assert metrics["baseline_head_counts_mrr"] == pytest.approx((1 / 3 + 1) / 2)
    # Neither head has a type. x is a "value of" r1 and r2, like no other entity, so its own counts decide.
    assert metrics["lookup_mrr"] == 0.5
    assert (result["baseline"], metrics["queries"]) == ("head_counts", 2)
    assert drops(output) == {"held-out triple whose entities share no sentence": 1}
    assert [row["text"] for row in rows(output, "ranks")] == ["c fights x.", "d fights x."]

    _, inductive = evaluate("colake", "wk_completion_inductive", *task[2:], train=training, test=test)
    assert (inductive["metrics"]["mrr"], inductive["metrics"]["queries"]) == (None, 0)
    assert "unseen in training" in inductive["reason"]


def test_colake_learns_to_read_a_relation_from_the_sentence(
    evaluate, encoders, tmp_path, workspace, monkeypatch
):
    # The sentence reaches a relation node through its anchors, which takes two layers.
    monkeypatch.setitem(encoders, "bert", build_encoder(tmp_path / "encoder", "bert", layers=2))
    documents, triples, _ = agents(400)
    # One triple an agent, so that no neighbour rules a relation out.
    kept = [3 * agent + agent % 3 for agent in range(400)]
    documents, triples = [documents[n] for n in kept], [triples[n] for n in kept]
    values = {"epochs": 25, "batch_size": 32, "learning_rate": 3e-3, "masking": "code", "entity_negatives": 5}
    values |= {"neighbour_probability": 1.0, "dropout": 0.0}
    split = {"test": 0.3, "test_documents": 0.3}
    counts = []
    for task in ("wk_completion", "wk_completion_inductive"):
        output, result = evaluate("colake", task, documents, split, values, triples=triples)
        metrics = result["metrics"]
        assert metrics["mrr"] > 0.9 > 0.75 > metrics["baseline_mrr"]
        assert metrics["mrr"] == pytest.approx(
            sum(1 / row["rank"] for row in rows(output, "ranks")) / metrics["queries"]
        )
        counts.append(metrics["queries"])
    held_out = rows(run(corpus_steps(tmp_path / "source", workspace, **split)["split"], workspace), "triples")
    assert sum(counts) == sum(row["split"] == "test" for row in held_out)


def test_wklm_learns_which_town_belongs_and_strings_alone_do_not(evaluate):
    lines = [f"Agent {n % 4} was born in {{{TOWNS[n % 4]}}}." for n in range(400)]
    documents = [document(line, id=str(n)) for n, line in enumerate(lines)]
    values = {
        "replicas": 80,
        "batch_size": 32,
        "learning_rate": 5e-3,
        "substitutes": "matched",
        "dropout": 0.0,
    }
    tables = {"train": [("x", "r", "y")], "types": [(town, "town") for town in TOWNS]}
    split = {"test_documents": 0.4}
    output, result = evaluate("wklm", "replacement_detection_matched", documents, split, values, **tables)
    metrics, scored = result["metrics"], rows(output, "replacement_scores")
    assert metrics["auc"] == pytest.approx(
        roc_auc_score([not r["replaced"] for r in scored], [r["score"] for r in scored])
    )
    assert metrics["auc"] > 0.9
    assert (metrics["lookup_auc"], metrics["new_company_queries"]) == (0.5, metrics["queries"])
    assert metrics["baseline_auc"] == pytest.approx(0.5, abs=0.08)
    assert [row["replaced"] for row in scored] == [False, True] * metrics["queries"]

    # Four of the seven other towns never occur in the text, so their names give them away.
    _, result = evaluate("wklm", "replacement_detection", documents, split, values, **tables)
    assert result["metrics"]["baseline_string_odds_auc"] == pytest.approx(4 / 7 + 3 / 14, abs=0.08)


def test_types_help_the_lookup_and_an_untrained_relation_ranks_last(evaluate):
    training = [("a", "r1", "x"), ("b", "r1", "x"), ("c", "r2", "x"), ("d", "r2", "y")]
    test = [("e", "r2", "x"), ("a", "new", "y"), ("d", "r2", "y")]
    documents = [document("{e} fights {x}.\n{a} fights {y}.\n{d} fights {y}.")]
    types = [("a", "ant"), ("b", "ant"), ("c", "cat"), ("d", "cat"), ("e", "cat")]
    task = ("colake", "wk_completion", documents, ALL_FOR_TRAINING, {"max_steps": 1})
    output, result = evaluate(*task, train=training, test=test, types=types)
    assert result["metrics"]["baseline_tail_counts_mrr"] == pytest.approx((1 / 2 + 1 / 3 + 1) / 3)
    assert result["metrics"]["lookup_mrr"] == pytest.approx((1 + 1 / 3 + 1) / 3)
    assert [row["rank"] for row in rows(output, "ranks") if row["relation"] == "new"] == [3]
    _, result = evaluate("colake", "wk_entity_completion", *task[2:], train=training, test=test, types=types)
    assert result["metrics"]["queries"] == 3


def test_colake_trains_on_a_graph_without_training_neighbours(evaluate, caplog):
    documents = [document("{a} fights {b}.")]
    task = ("colake", "wk_completion", documents, {"valid": 0, "test": 0.999}, {"max_steps": 1})
    _, result = evaluate(*task, triples=[("a", "r", "b"), ("a", "s", "c")])
    assert result["metrics"]["mr"] == 1.5
    assert "corpus.titles" in caplog.text


def test_the_control_is_scored_and_the_lookup_recalls_training_pairs(evaluate):
    documents = [document(f"{{Agent {n % 4}}} fights {{{TOWNS[n % 4]}}}.", id=str(n)) for n in range(60)]
    tables = {"train": [("x", "r", "y")], "types": [(town, "town") for town in TOWNS]}
    task = ("mlm", "replacement_detection", documents, {"test_documents": 0.4}, {"max_steps": 1})
    output, result = evaluate(*task, **tables)
    assert (result["metrics"]["lookup_auc"], result["metrics"]["new_company_queries"]) == (1, 0)
    assert all(row["score"] < 0 for row in rows(output, "replacement_scores"))
