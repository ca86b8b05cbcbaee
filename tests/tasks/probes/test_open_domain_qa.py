import json
import math
import random
from collections import Counter

import pytest

from kgmodels.errors import BadInput
from tasks.probes.open_domain_qa import answer_span, retrieve
from tests.support.corpora import TOWNS, document, write_source
from tests.support.probe_runs import ON_CPU
from tests.support.stages import drops

FINE_TUNING = ON_CPU | {"learning_rate": 0.01, "epochs": 8, "repeats": 1, "dropout": 0.0, "max_length": 24}


def test_retrieval_is_lucenes_bm25():
    rng = random.Random(0)
    texts = [" ".join(rng.choices(["aa", "bb", "cc", "dd", "ee"], k=rng.randrange(1, 9))) for _ in range(20)]
    mean = sum(len(text.split()) for text in texts) / len(texts)

    def bm25(text, words):
        counts, norm = Counter(text.split()), 1.5 * (0.25 + 0.75 * len(text.split()) / mean)
        holding = {word: sum(word in other.split() for other in texts) for word in words}
        return sum(
            math.log(1 + (20.5 - n) / (n + 0.5)) * counts[w] / (counts[w] + norm) for w, n in holding.items()
        )

    found, unknown, empty = retrieve(texts, ["Aa, cc?", "zz", "?"], 5)
    assert found.scores == pytest.approx(
        sorted((bm25(text, ["aa", "cc"]) for text in texts), reverse=True)[:5]
    )
    assert found.scores == pytest.approx([bm25(text, ["aa", "cc"]) for text in found.paragraphs])
    assert unknown.scores == empty.scores == [0] * 5


def test_an_answer_is_found_as_whole_words_in_any_case():
    assert answer_span("Limas, LIMA (Peru)", ["x", "lima"]) == (7, 11)
    assert answer_span("Limas, LIMA (Peru)", ["(Peru)"]) == (12, 18)
    assert answer_span("Limas", ["Lima"]) is None


def test_questions_are_answered_from_the_runs_corpus(probed, tmp_path, encoders):
    towns = {number: TOWNS[number % 6] for number in range(10, 100)}
    documents = [
        document(f"Agent {n} fights and fights.\nAgent {n} died in {town}.") for n, town in towns.items()
    ]
    source = write_source(tmp_path / "source", documents, train=[("Oslo", "r", "Lima")])
    questions = [{"question": f"{n} fights", "answer": [town]} for n, town in towns.items()]
    questions += [{"question": f"{n} works", "answer": "Paris"} for n in range(10, 20)]
    (tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, questions)))
    recipe = {
        "encoder": str(encoders["bert"]),
        "evaluate": {"fine_tuning": FINE_TUNING},
        "probes": {"open_domain_qa": {"path": "questions.jsonl", "retrieved": 2}},
    }
    with pytest.raises(BadInput, match=r"Set corpus\.path"):
        probed(**recipe)
    data = {"corpus": {"path": str(source / "corpus.jsonl")}, "graph": {"path": str(source)}}
    output = probed(**recipe | data)["untouched", "open_domain_qa"]
    found = output.manifest.facts["result"]["metrics"]
    # BM25 prefers the paragraph that lacks the answer, and the ranking score learns to overrule it.
    assert found["exact_match"] == found["retrieval_recall"] > 0.7 > 0.4 > found["baseline_f1"]
    assert found["paragraphs"] == 180 and found["f1"] >= found["f1_without_ranking"]
    assert 0 < drops(output)["training question whose answer is in no retrieved paragraph"] <= 10
