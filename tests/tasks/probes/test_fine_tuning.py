"""The fine-tuned tasks: their readers on the real sets, their metrics, and that each can be learned."""

import json
import random

import numpy as np
import pyarrow as pa
import pytest
import sklearn.metrics
from scipy import stats
from sklearn.neighbors import NearestCentroid

from kgmodels.base.model import EntityVectors
from kgmodels.errors import BadInput
from kgmodels.probes.classifiers import RelationClassifier
from kgmodels.probes.question_answering import ExtractiveQaHead
from kgmodels.probes.settings import MentionSettings, QuestionSettings
from kgmodels.text.transformer import Encoder
from tasks.core.drops import Drops
from tasks.probes import datasets, metrics
from tasks.probes.classification import episode_accuracy
from tasks.probes.question_answering import best_answers
from tests.support.corpora import TOWNS, VERBS
from tests.support.probe_runs import ON_CPU
from tests.support.stages import rows

WORDS = [town for town in TOWNS if " " not in town]


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learn_and_scipy(seed):
    rng = np.random.default_rng(seed)
    sets, bits, classes = (
        rng.random((2, 60, 5)) < 0.3,
        rng.integers(2, size=(2, 60)),
        rng.integers(7, size=(2, 30)),
    )
    precision, recall, *_ = sklearn.metrics.precision_recall_fscore_support(
        *sets, average="samples", zero_division=0
    )
    pairs = [
        (metrics.accuracy(*sets), sklearn.metrics.accuracy_score(*sets)),
        (metrics.accuracy(*classes), sklearn.metrics.accuracy_score(*classes)),
        (metrics.f1(*sets), sklearn.metrics.f1_score(*sets, average="micro")),
        (metrics.f1(*bits), sklearn.metrics.f1_score(*bits)),
        (metrics.loose_macro_f1(*sets), stats.hmean([precision, recall])),
        (metrics.class_macro_f1(*classes), sklearn.metrics.f1_score(*classes, average="macro")),
        (metrics.pearson(*bits), sklearn.metrics.matthews_corrcoef(*bits)),
        (metrics.pearson(*classes), stats.pearsonr(*classes).statistic),
        (metrics.spearman(*classes), stats.spearmanr(*classes).statistic),
    ]
    vectors = rng.normal(size=(4, 5, 3)) + rng.normal(size=(4, 1, 3))
    fitted = NearestCentroid().fit(vectors[:, :3].reshape(-1, 3), np.arange(4).repeat(3))
    pairs.append(
        (episode_accuracy(vectors, 3), fitted.score(vectors[:, 3:].reshape(-1, 3), np.arange(4).repeat(2)))
    )
    np.testing.assert_allclose(*zip(*pairs, strict=True))


def test_answers_are_scored_as_torchmetrics_scores_squad(data):
    from torchmetrics.functional.text import squad

    for row in list(datasets.read_squad(data / "squad/dev-v1.1-half.json", Drops()))[::23]:
        text, (start, stop) = row.other[0]
        for said in (text[max(0, start - 9) : stop + 4], f"The {row.label[-1]}!"):
            found = squad({"prediction_text": said, "id": "0"}, {"answers": {"text": row.label}, "id": "0"})
            expected = [found[name].item() / 100 for name in ("f1", "exact_match")]
            assert metrics.answer_scores(row.label, said) == pytest.approx(expected, abs=1e-6)


def test_the_real_sets_are_read_whole(data):
    def marked(row):
        return [row.text[one["start"] : one["stop"]] for one in row.mentions]

    sizes = {"CoLA": 1043, "SST-2": 872, "RTE": 275, "STS-B": 625}
    assert {
        name: len(list(datasets.read_glue(data / "glue" / name / "dev.tsv", Drops()))) for name in sizes
    } == sizes
    assert len(list(datasets.read_typing(data / "openentity/test.json"))) == 1998
    own, converted = (
        [(marked(row), row.label) for row in datasets.read_typing(data / "figer" / name)]
        for name in ("exp.label", "test.json")
    )
    assert own == converted and len(own) == 563
    wiki80, fewrel = (
        list(datasets.read_relations(data / name)) for name in ("wiki80/dev.txt", "fewrel/val_wiki.json")
    )
    assert (len(wiki80), marked(wiki80[0])) == (5600, ["Bud Frye Field", "Madison"])
    assert (len(fewrel), marked(fewrel[0])) == (11200, ["Cape Girardeau Bridge", "Mississippi River"])


def test_markers_outlast_a_cut_and_an_entity_node_changes_the_reading(encoders):
    encoder = Encoder(encoders["bert"])
    text = f"{'and ' * 30}Oslo {'and ' * 30}New Delhi."
    spans = [
        {"start": text.index(name), "stop": text.index(name) + len(name), "entity": name}
        for name in ("New Delhi", "Oslo")
    ]
    table = pa.table({"text": [text], "mentions": [spans], "label": [0]})
    entities = EntityVectors({"Oslo": 0}, np.random.default_rng(0).normal(size=(2, 32)).astype(np.float32))
    model = RelationClassifier(MentionSettings(max_length=16), encoder, entities, 2).eval()
    [row] = (tokenised := model.tokenise(table)).to_pylist()
    tokens = encoder.tokenizer.convert_ids_to_tokens(row["token_ids"])
    assert [tokens[place + 1] for place in row["markers"]] == ["new", "oslo"]
    assert (len(tokens), row["entities"], row["is_cut"]) == (16, [-1, 0], True)
    with_node = model.predict_all(tokenised)
    unknown = model.predict_all(
        tokenised.set_column(tokenised.column_names.index("entities"), "entities", pa.array([[-1, -1]]))
    )
    model.entities = None
    np.testing.assert_allclose(unknown, model.predict_all(tokenised), atol=1e-5)
    assert not np.allclose(with_node, unknown, atol=1e-4)


def test_windows_cover_the_paragraph_and_point_at_the_answer(encoders):
    model = ExtractiveQaHead(QuestionSettings(max_length=24, stride=7), Encoder(encoders["bert"]), None, 0)
    text = f"{'and ' * 30}New Delhi {'and ' * 20}Riga"
    row = {"text": "fights", "other": text, "label": [120, 129], "has_distractors": False}
    windows = model.tokenise(pa.Table.from_pylist([row])).to_pylist()
    said = [
        model.tokenizer.decode(one["token_ids"][one["answer"][0] : one["answer"][1] + 1]) for one in windows
    ]
    assert set(said) == {"", "new delhi"} and max(one["length"] for one in windows) == 24
    assert windows[-1]["offsets"][-1][1] == len(text)


def test_the_ranking_score_can_overrule_a_better_span():
    pairs = pa.table({"question": [0, 0, 1], "other": ["wrong", "right one", "alone"]})
    windows = np.array([[0, 0, 5, 3.0, -1], [1, 0, 5, 2.0, -9], [1, 6, 9, 1.0, 1], [2, 0, 5, 0, 0]])
    assert [best_answers(pairs, windows, weight) for weight in (0, 1)] == [
        ["wrong", "alone"],
        ["right", "alone"],
    ]


@pytest.fixture
def tuned(probed, tmp_path, encoders):
    def run(task, files, **settings):
        (folder := tmp_path / "set").mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        shared = ON_CPU | {"learning_rate": 0.01, "epochs": 5, "repeats": 2, "dropout": 0.0}
        done = probed(
            encoder=str(encoders["bert"]),
            evaluate={"fine_tuning": shared},
            probes={task: {"path": "set"} | settings},
        )
        return done["untouched", task], done["untouched", task].manifest.facts["result"]["metrics"]

    return run


def test_typing_is_learned_from_the_marked_mention_and_a_lone_file_is_cut_by_entity(tuned):
    rng, typed = random.Random(0), []
    for number in range(200):
        town, is_town = f"{rng.choice(WORDS)} {number % 50}", number % 3 == 0
        sentence = " and ".join(pair := rng.sample([town, f"Agent {number % 50}"], 2))
        start = sentence.index(name := town if is_town else next(one for one in pair if one != town))
        typed.append(
            {
                "sent": sentence,
                "start": start,
                "end": start + len(name),
                "labels": ["place", "town"] if is_town else ["person"],
            }
        )
    output, found = tuned("entity_typing", {"test.json": typed})
    assert found["micro_f1"] > 0.85 > 0.7 > found["baseline_micro_f1"]
    assert (found["comparable"], found["repeats"]) == (0, 2)
    asked = [row["query"].rpartition(" | ")[2] for row in rows(output, "probe_answers") if row["repeat"] == 0]
    assert (
        sum(row["sent"][row["start"] : row["end"]] in asked for row in typed)
        == len(asked)
        == found["queries"]
    )


def test_relations_are_learned_with_labels_and_from_episodes(tuned):
    rng = random.Random(0)

    def line(relation):
        tokens = [rng.choice(WORDS), *VERBS[relation].split(), rng.choice(WORDS)]
        return json.dumps(
            {
                "token": tokens,
                "h": {"pos": [0, 1]},
                "t": {"pos": [len(tokens) - 1, len(tokens)]},
                "relation": relation,
            }
        )

    files = {
        f"{name}.txt": "\n".join(line(relation) for relation in [*VERBS] * 50)
        for name in ("train", "dev", "test")
    }
    _, found = tuned("relation_classification", files | {"rel2id.json": {}})
    assert (found["accuracy"], found["baseline_accuracy"], found["comparable"]) == (
        1,
        pytest.approx(1 / 3),
        1,
    )
    with pytest.raises(BadInput, match="is in both the training and the evaluated split"):
        tuned("few_shot", files, ways=2)


def test_few_shot_carries_over_to_new_relations(tuned):
    rng = random.Random(0)
    relations = {
        letter: [
            {"tokens": [letter, *rng.choices(WORDS, k=4)], "h": ["", "Q1", [[0]]], "t": ["", "Q2", [[3]]]}
            for _ in range(8)
        ]
        for letter in "abcdefghijklmnopqrstuvwxyz"
    }
    _, found = tuned(
        "few_shot",
        {"val_wiki.json": relations},
        ways=3,
        training_episodes=160,
        episodes=100,
        epochs=1,
        repeats=1,
    )
    assert found["accuracy_low"] > 0.5 and found["baseline_accuracy"] == 1 / 3


@pytest.mark.parametrize(
    ("header", "row", "main"),
    [
        ("", "x\t{label}\t\t{text}", "matthews"),
        ("index\tsentence1\tsentence2\tscore\n", '0\t{text}\tand "\t{label}.5', "pearson"),
        ("Quality\t#1 ID\t#2 ID\t#1 String\t#2 String\n", "{label}\t1\t2\t{text}\tand", "f1"),
    ],
    ids=["CoLA", "STS-B", "MRPC"],
)
def test_each_glue_task_has_its_own_metric(tuned, header, row, main):
    rng = random.Random(0)
    lines = "".join(
        row.format(label=n % 2, text=f"{WORDS[n % 2]} {rng.randrange(100)}") + "\n" for n in range(160)
    )
    output, found = tuned(
        "glue",
        {"train.tsv": header + lines, "dev.tsv": header + lines, "test.tsv": "index\tsentence\n0\tx"},
        repeats=1,
    )
    assert output.manifest.facts["result"]["main"] == main
    assert found[main] > 0.9 > found[f"baseline_{main}"] and found["queries"] == 160


def test_questions_are_answered_among_several_paragraphs(tuned):
    rng, articles = random.Random(0), []
    for number in range(100):
        text = f"{'and ' * rng.randrange(20)}in {(town := rng.choice(WORDS))} {'and ' * rng.randrange(20)}"
        question = {
            "id": number,
            "question": "fights",
            "answers": [{"text": town, "answer_start": text.index(town)}],
        }
        paragraphs = [
            {"context": text, "qas": [question]},
            {"context": f"Agent {rng.choice(WORDS)} died", "qas": [question | {"answers": []}]},
        ]
        articles.append({"title": str(number), "paragraphs": paragraphs})
    _, found = tuned(
        "question_answering", {"dev.json": {"data": articles}}, max_length=24, stride=12, repeats=1, epochs=12
    )
    assert found["exact_match"] > 0.9 > 0.5 > found["baseline_f1"] and "f1_without_ranking" in found
