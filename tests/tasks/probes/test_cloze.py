"""The zero-shot probes and the holding out of their facts, against transformers and plain loops."""

import itertools
import json
import re

import numpy as np
import pytest
import torch
import transformers
import yaml
from scipy.stats import bootstrap, rankdata

from kgmodels.errors import BadInput
from kgmodels.persistence import load_model
from tasks.probes.cloze import _by_chance, shared_words
from tasks.probes.intervals import interval
from tests.support.corpora import TOWNS, VERBS, agents, document, write_source
from tests.support.probe_runs import ON_CPU
from tests.support.stages import drops, rows

ANSWERS = [*TOWNS, "Lima Oslo Riga", *(f"Oslo {n}" for n in range(6))]


def write_lama(folder, facts):
    (folder / "TREx").mkdir(parents=True)
    templates = ({"relation": relation, "template": f"[X] {verb} [Y] ."} for relation, verb in VERBS.items())
    (folder / "relations.jsonl").write_text("\n".join(map(json.dumps, templates)))
    for subject, relation, answer in facts:
        with (folder / f"TREx/{relation}.jsonl").open("a") as file:
            print(json.dumps({"sub_label": subject, "obj_label": answer}), file=file)
    return str(folder / "TREx")


@pytest.fixture
def facts():
    """Each subject has two answers."""
    return [
        (f"Agent {n}", relation, ANSWERS[(n * step + shift) % len(ANSWERS)])
        for step, relation in enumerate(VERBS, 1)
        for n in range(20)
        for shift in (0, n % 3 + 1)
    ]


def masked_score(folder, query, answer):
    tokenizer, model = folder
    tokens = tokenizer(f" {answer}", add_special_tokens=False)["input_ids"]
    before, after = query.split(" [Y]")
    first, rest = (tokenizer(text, add_special_tokens=False)["input_ids"] for text in (before, after))
    ids = [
        tokenizer.cls_token_id,
        *first,
        *[tokenizer.mask_token_id] * len(tokens),
        *rest,
        tokenizer.sep_token_id,
    ]
    with torch.no_grad():
        found = model(torch.tensor([ids])).logits[0].log_softmax(dim=-1)
    return np.mean([found[1 + len(first) + place, token].item() for place, token in enumerate(tokens)])


def opened(folder):
    return transformers.AutoTokenizer.from_pretrained(
        folder
    ), transformers.AutoModelForMaskedLM.from_pretrained(folder).eval()


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_fact_completion_ranks_by_masked_tokens_under_both_rules(probed, tmp_path, encoders, facts, family):
    path = write_lama(tmp_path / "lama", facts)
    output = probed(
        encoder=str(encoders[family]), probes={"fact_completion": {"path": path, "max_queries": 4}}
    )["untouched", "fact_completion"]
    model, lenient, strict, counted = opened(encoders[family]), {}, {}, {}
    for row in (answers := rows(output, "probe_answers")):
        stated = [(f"{s} {VERBS[r]} [Y] .", o) for s, r, o in facts if r == row["relation"]]
        gold, others = ([o for query, o in stated if (query == row["query"]) == own] for own in (True, False))
        scores = {
            answer: masked_score(model, row["query"], answer)
            for _, answer in dict.fromkeys(("", o) for _, o in stated)
        }
        rivals = [score for answer, score in scores.items() if answer not in gold]
        assert row["rank"] == rankdata([-scores[row["answer"]], *np.negative(rivals)])[0]
        for hits, values in (
            (lenient, scores),
            (counted, {answer: others.count(answer) for answer in scores}),
        ):
            ranks = dict(zip(values, rankdata(np.negative(list(values.values()))), strict=True))
            hits.setdefault(row["relation"], {})[row["query"]] = min(map(ranks.get, gold)) <= 10
        strict.setdefault(row["relation"], {})[row["query"], row["answer"]] = row["rank"] <= 10
    metrics = output.manifest.facts["result"]["metrics"]
    assert (len(answers), metrics["queries"]) == (24, 12)
    for name, hits in (
        ("hits_at_10", lenient),
        ("strict_hits_at_10", strict),
        ("baseline_frequency_hits_at_10", counted),
    ):
        assert metrics[name] == pytest.approx(np.mean([np.mean(list(own.values())) for own in hits.values()]))


def test_chance_is_the_mean_over_all_orders():
    orders = list(itertools.combinations(range(1, 14), 2))
    # The other answer is filtered out, if it comes first.
    strict = [rank for first, second in orders for rank in (first, second - 1)]
    expected = (
        np.mean([first <= 10 for first, _ in orders]),
        np.mean(np.less_equal(strict, 10)),
        np.mean(np.divide(1, strict)),
    )
    assert _by_chance(13, 2) == pytest.approx(expected)


def test_lama_is_the_fill_mask_pipeline_over_the_words_that_all_encoders_share(
    probed, tmp_path, encoders, facts
):
    path = write_lama(tmp_path / "lama", [*facts, ("Oslo fights", "born_in", "Oslo")])
    (tmp_path / "words.txt").write_text("\n".join([*ANSWERS, "fights", "unheard"]))
    models = {
        family: {"model": "untouched", "encoder": str(encoders[family])} for family in ("bert", "roberta")
    }
    done = probed(models=models, probes={"lama": {"path": path, "vocabulary": "words.txt"}})
    words = sorted({*TOWNS, "fights"} - {"New Delhi"})
    for family in models:
        fill = transformers.pipeline("fill-mask", str(encoders[family]), device="cpu")
        answers, metrics = (
            rows(done[family, "lama"], "probe_answers"),
            done[family, "lama"].manifest.facts["result"]["metrics"],
        )
        for row in answers[::5]:
            [best] = fill(
                row["query"].replace("[Y]", fill.tokenizer.mask_token),
                targets=[f" {word}" for word in words],
                top_k=1,
            )
            assert best["token_str"].strip().lower() == row["predicted"].lower()
        right = [
            [row["predicted"] == row["answer"] for row in answers if row["relation"] == relation]
            for relation in VERBS
        ]
        assert metrics["precision_at_1"] == pytest.approx(np.mean(list(map(np.mean, right))))
        assert (metrics["vocabulary"], metrics["unhelpful_names_queries"]) == (len(words), len(answers) - 1)
        assert sum(drops(done[family, "lama"]).values()) == len(facts) + 1 - len(answers)
    shared = shared_words([encoders[family] / "tokenizer.json" for family in models], None, [])
    assert "Oslo" in shared and not {"oslo", "[MASK]", "<mask>", "##a", "and", "."} & set(shared)


@pytest.fixture
def trained(probed, tmp_path, encoders):
    documents, triples, types = agents(20)
    # These state a fact without a marked mention, and beside a sentence that states none.
    documents += [
        document(f"{{Lima}} fights. {head} and {tail.upper()}. And {{Riga}} fights.", id=f"x{n}")
        for n, (head, _, tail) in enumerate(triples)
    ]
    described = [
        (head, head, f"It fights. It is in {tail}.")
        for head, relation, tail in triples
        if relation == "born_in"
    ]
    source = write_source(tmp_path / "source", documents, triples=triples, types=types, entities=described)
    path, few = write_lama(tmp_path / "lama", triples), ON_CPU | {"max_steps": 2, "max_length": 32}
    recipe = {
        "corpus": {"path": str(source / "corpus.jsonl")},
        "graph": {"path": str(source)},
        "link": {"find_unlinked": False},
        "split": {"hold_out": path, "valid": 0, "test": 0, "valid_documents": 0, "test_documents": 0},
        "encoder": str(encoders["bert"]),
        "models": {"untouched": None, "wklm": few | {"replicas": 1}, "colake": few},
        "evaluate": {"tasks": ["probes"], "controls": ["untouched"]},
        "probes": {"fact_completion": {"path": path}},
    }
    return probed(**recipe), triples, recipe


def test_held_out_facts_are_in_no_example_and_are_reported_apart(trained, probed, tmp_path):
    done, triples, recipe = trained
    held = {(row["subject"], row["object"]) for row in rows(done[None, "split"], "held_facts")}
    assert 10 < len(held) < 50
    texts = [row["text"] for row in rows(done["colake", "wk_graphs"], "wk_graphs")]
    edges = {
        (edge["head"], edge["tail"])
        for row in rows(done["colake", "wk_graphs"], "wk_graphs")
        for edge in row["triples"]
    }
    entities = {row["id"]: row["description"] for row in rows(done[None, "split"], "entities")}
    for head, relation, tail in triples:
        is_stated = any(re.search(rf"{head} [a-z ]+ {tail}", text, re.IGNORECASE) for text in texts)
        assert is_stated == ((head, tail) not in held)
        assert relation != "born_in" or (entities[head] == "It fights.") == ((head, tail) in held)
    assert edges and not edges & held
    assert texts.count("Lima fights. And Riga fights.") == len(held)
    mentions = [one for row in rows(done["wklm", "replacements"], "replacements") for one in row["mentions"]]
    assert all(one["original_text"] == one["original_entity"] for one in mentions)
    for row in rows(done["wklm", "fact_completion"], "probe_answers"):
        assert (row["exposure"] != "held_out") == (
            (row["query"].split(f" {VERBS[row['relation']]}")[0], row["answer"]) not in held
        )

    recipe["probes"]["again"] = {"task": "lama", "path": recipe["split"]["hold_out"]}
    assert {stage for stage, *_ in probed(**recipe)["built"]} == {"evaluate", "report"}

    ends = {"h": {"pos": [0, 1]}, "t": {"pos": [1, 2]}}
    pairs = [*triples, ("Agent 99", "born_in", "Oslo")]
    lines = "\n".join(
        json.dumps({"token": [head, tail], "relation": relation} | ends) for head, relation, tail in pairs
    )
    for name in ("train", "test"):
        (tmp_path / f"{name}.txt").write_text(lines)
    probes = {"relation_classification": ON_CPU | {"path": "t*.txt", "max_steps": 1, "repeats": 1}}
    output = probed(**recipe | {"probes": probes})["colake", "relation_classification"]
    metrics = output.manifest.facts["result"]["metrics"]
    assert [metrics[f"{name}_queries"] for name in ("seen", "held_out", "unseen")] == [
        60 - len(held),
        len(held),
        1,
    ]


def test_wklm_completes_facts_with_its_head_and_colake_reads_words_as_it_was_trained(trained):
    done, *_ = trained
    model = load_model(done["wklm", "wklm"].path)
    tokenizer, row = model.encoder.tokenizer, rows(done["wklm", "fact_completion"], "probe_answers")[0]
    scores = {}
    for town in TOWNS:
        ids = torch.tensor([tokenizer(row["query"].replace("[Y]", town))["input_ids"]])
        states = model.encoder.network.base_model(ids).last_hidden_state[0]
        scores[town] = model.head(torch.cat([states[-3 - len(town.split())], states[-2]])).item()
    assert row["predicted"] == max(scores, key=scores.get)

    colake = load_model(done["colake", "colake"].path)
    torch.nn.init.normal_(colake.types.weight)
    visible, places = torch.ones(1, 4, 4, dtype=torch.bool), torch.tensor([[0, 1, 2, 1]])
    graph = {
        "ids": torch.tensor([[2, 20, 3, 5]]),
        "types": torch.tensor([[0, 0, 0, 1]]),
        "positions": places,
        "visible": visible,
    }
    expected = colake.encode(graph)
    encoder, entities = colake.as_text_encoder()
    vectors = torch.cat(
        [encoder.words(graph["ids"][:, :3]), torch.from_numpy(entities.vectors[[[5]]])], dim=1
    )
    torch.testing.assert_close(encoder(vectors, visible, places), expected)


def test_colake_and_wklm_recall_what_only_training_says(probed, tmp_path, encoders):
    # No word of a name hints at its town. CoLAKE reads such a name as one node, and WKLM as one token.
    triples = [(letter, "born_in", TOWNS[n % 4]) for n, letter in enumerate("abcdefghijklmnopqrstuvwxyz")]
    documents = [document(f"{{{head}}} was born in {{{tail}}}.", id=head) for head, _, tail in triples]
    source = write_source(tmp_path / "source", documents, train=triples)
    shared = ON_CPU | {"windows": "facts", "replicas": 100, "max_length": 16, "dropout": 0.0}
    shared |= {"batch_size": 26, "learning_rate": 1e-2}
    done = probed(
        corpus={"path": str(source / "corpus.jsonl")},
        graph={"path": str(source)},
        link={"find_unlinked": False},
        split={"valid_documents": 0, "test_documents": 0},
        encoder=str(encoders["bert"]),
        models={
            "wklm": shared
            | {"value_mask_rate": 0.4, "word_learning_rate": 3e-2, "replay": 0.01, "replay_weight": 0.01},
            "colake": shared | {"entity_learning_rate": 3e-2, "masking": "code", "entity_negatives": 8},
        },
        evaluate={"tasks": ["probes"]},
        probes={"fact_completion": {"path": write_lama(tmp_path / "lama", triples)}},
    )
    wklm, colake = (
        done[name, "fact_completion"].manifest.facts["result"]["metrics"] for name in ("wklm", "colake")
    )
    assert min(wklm["mrr"], wklm["word_head_mrr"], colake["mrr"]) > 0.85 > 0.6 > wklm["baseline_mrr"]


def test_a_gain_has_scipys_paired_interval_and_the_report_says_when_it_is_noise(probed, tmp_path, encoders):
    facts = [(f"Agent {n}", "born_in", f"{TOWNS[n % 5]} {n % 7}") for n in range(400)]
    models = {
        name: {"model": "untouched", "encoder": str(encoders[family])}
        for name, family in {"a": "bert", "same": "bert", "b": "distilbert"}.items()
    }
    done = probed(
        models=models,
        evaluate={"controls": ["a"]},
        probes={"fact_completion": {"path": write_lama(tmp_path / "lama", facts)}},
    )
    same, other = done[None, "report"].manifest.facts["gains"]
    assert (same["gain"], same["low"], same["high"], same["verdict"]) == (0, 0, 0, "within noise")
    credits = [
        np.array([1 / row["rank"] for row in rows(done[name, "fact_completion"], "probe_answers")])
        for name in "ba"
    ]
    expected = bootstrap([credits[0] - credits[1]], np.mean, method="percentile", rng=0).confidence_interval
    assert other["gain"] == pytest.approx(np.mean(credits[0] - credits[1]))
    assert (other["low"], other["high"]) == pytest.approx(expected, abs=0.012)
    assert "within noise" in (done[None, "report"].path / "report.html").read_text()


def test_a_model_folder_is_probed_like_the_model_itself(probed, tmp_path, encoders, facts):
    probes = {
        "fact_completion": {"path": write_lama(tmp_path / "lama", facts)},
        "lama": {"path": str(tmp_path / "lama")},
    }
    first = probed(encoder=str(encoders["bert"]), probes=probes)
    again = probed(models={"mine": {"folder": str(first["untouched", "untouched"].path)}}, probes=probes)
    assert all(
        again["mine", task].manifest.digest == first["untouched", task].manifest.digest for task in probes
    )


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("probes: {lamma: {path: x}}", "Did you mean 'lama'"),
        ("probes: {lama: {}}", r"probes\.lama\.path is not set"),
        ("probes: {lama: {path: x, epochs: 2}}", r"Unknown setting 'probes\.lama\.epochs'"),
        ("probes: {glue: {path: .}}", r"holds no \.tsv file"),
        ("evaluate: {tasks: [lama]}", r"Set probes\.lama\.path"),
        ("probes: {lama: {path: $KGLOOM_DATA/lama}}", "that variable is not set"),
        ("models: {mine: {folder: .}}", r"has no model\.json"),
    ],
)
def test_mistakes_are_named_before_any_work(probed, encoders, monkeypatch, recipe, message):
    monkeypatch.delenv("KGLOOM_DATA", raising=False)
    with pytest.raises(BadInput, match=message):
        probed(encoder=str(encoders["bert"]), **yaml.safe_load(recipe))


def test_equal_models_with_noisy_seeds_are_seldom_called_different():
    rng = np.random.default_rng(0)
    ends = np.array([interval(found, [found.mean()] * 10) for found in rng.normal(size=(1000, 3))])
    assert np.mean((ends[:, 0] > 0) | (ends[:, 1] < 0)) == pytest.approx(0.05, abs=0.02)
