"""Open-domain question answering as in WKLM: retrieve paragraphs, read each, and add a ranking score."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow.parquet as pq

from kgmodels.data.parquet import parts
from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.probes.classification import with_counts
from tasks.probes.context import Metric, ProbeContext, mean_of
from tasks.probes.datasets import read_squad
from tasks.probes.question_answering import (
    RANKING_WEIGHTS,
    answer_rows,
    best_answers,
    majority_f1,
    pair_table,
    question_scores,
)
from tasks.probes.records import UNANSWERED, json_lines
from tasks.probes.splits import Example, read_splits
from tasks.readers.compressed import plain_name

MAX_PARAGRAPHS = 2_000_000
RETRIEVAL_WEIGHTS = (0.0, 0.5, 1.0, 2.0, 4.0)


class _Question(msgspec.Struct):
    question: str
    answer: str | list[str]


class Retrieved(NamedTuple):
    """A question's best paragraphs, and their BM25 scores."""

    paragraphs: list[str]
    scores: list[float]


def read_questions(file: Path, drops: Drops) -> Iterator[Example]:
    """Read SQuAD's JSON, or JSON Lines of `question` and `answer` as in NQ-open."""
    if plain_name(file).suffix != ".jsonl":
        yield from read_squad(file, drops)
        return
    for _, row in json_lines(file, _Question, "NQ-open, with `question` and `answer`"):
        given = [row.answer] if isinstance(row.answer, str) else row.answer
        if answers := list(filter(None, map(str.strip, given))):
            yield Example(row.question.strip(), answers, row.question.strip(), [])
        else:
            drops.add(UNANSWERED, row.question)


def retrieve(paragraphs: Sequence[str], questions: Sequence[str], count: int) -> list[Retrieved]:
    """Return the `count` best paragraphs for each question, by BM25."""
    import bm25s  # Planning a run does not need it.

    tokenise = partial(bm25s.tokenize, stopwords=None, show_progress=False)
    index = bm25s.BM25()
    index.index(tokenise(list(paragraphs)), show_progress=False)
    numbers, scores = index.retrieve(
        tokenise(list(questions), return_ids=False), k=min(count, len(paragraphs)), show_progress=False
    )
    return [
        Retrieved([paragraphs[number] for number in own], own_scores.tolist())
        for own, own_scores in zip(numbers, scores, strict=True)
    ]


def answer_span(paragraph: str, answers: Sequence[str]) -> tuple[int, int] | None:
    """Return where the first of the answers stands in a paragraph as whole words, in any case."""
    found = (re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", paragraph, re.IGNORECASE) for answer in answers)
    return next((match.span() for match in found if match), None)


def _paragraphs(evaluation: ProbeContext) -> list[str]:
    """Return the distinct paragraphs of the run's corpus, or else of the questions' files."""
    name = f"probes.{evaluation.probe.name}"
    if corpus := evaluation.step.inputs.get("corpus"):
        batches = (
            pq.ParquetFile(part).iter_batches(256, columns=["text"])
            for part in parts(corpus.path / "documents")
        )
        texts = (
            text for batch in itertools.chain.from_iterable(batches) for text in batch["text"].to_pylist()
        )
        found: Iterator[str] = (line.strip() for text in texts for line in text.splitlines())
    else:
        rows = (row for file in evaluation.files for row in read_questions(file, Drops()))
        found = iter(dict.fromkeys(text for row in rows for text, _ in row.other))
    paragraphs = list(itertools.islice(filter(None, found), MAX_PARAGRAPHS + 1))
    if len(paragraphs) > MAX_PARAGRAPHS:
        raise BadInput(f"{name}: there are over {MAX_PARAGRAPHS:,} paragraphs to search. Set corpus.limit.")
    if not paragraphs:
        raise BadInput(
            f"{name}: its files hold no paragraphs. Give a corpus, and set {name}.paragraphs to corpus."
        )
    return sorted(set(paragraphs))


def _for_training(
    rows: Sequence[Example], found: Sequence[Retrieved], distractors: int, drops: Drops
) -> list[Example]:
    """Give each question its own paragraph or the best one with an answer, and the best ones without any."""
    examples = []
    for row, retrieved in zip(rows, found, strict=True):
        labelled = [(text, answer_span(text, row.label)) for text in retrieved.paragraphs]
        if positives := [pair for pair in (*row.other, *labelled) if pair[1]]:
            negatives = [pair for pair in labelled if not pair[1] and pair[0] != positives[0][0]]
            examples.append(row._replace(other=[positives[0], *negatives[:distractors]]))
        else:
            drops.add("training question whose answer is in no retrieved paragraph", row.text)
    return examples


def answer_open_questions(evaluation: ProbeContext) -> dict[str, Any]:
    """Run open-domain question answering. The scores' weights are chosen on validation questions."""
    settings, drops = evaluation.probe.settings, evaluation.step.drops
    splits = replace(read_splits(evaluation, partial(read_questions, drops=drops)), is_comparable=False)
    questions = {"train": splits.train, "valid": splits.valid, "asked": splits.asked}
    paragraphs = _paragraphs(evaluation)
    every = iter(
        retrieve(paragraphs, [row.text for rows in questions.values() for row in rows], settings.retrieved)
    )
    found = {name: list(itertools.islice(every, len(rows))) for name, rows in questions.items()}

    training = _for_training(splits.train, found.pop("train"), settings.distractors, drops)
    if not training:
        raise BadInput(
            f"probes.{evaluation.probe.name}: no retrieved paragraph holds a training question's answer. "
            "Give a corpus that answers the questions."
        )
    tables = {
        name: pair_table(
            [
                row._replace(other=[(text, None) for text in own.paragraphs])
                for row, own in zip(questions[name], retrieved, strict=True)
            ]
        )
        for name, retrieved in found.items()
    }
    outputs = evaluation.run_model(tables | {"train": pair_table(training)})
    bm25 = {name: np.concatenate([own.scores for own in retrieved]) for name, retrieved in found.items()}

    def answered(split: str, repeat: int, ranking: float, retrieval: float) -> list[str]:
        return best_answers(tables[split], outputs[f"{split} {repeat}"], ranking, retrieval * bm25[split])

    repeats, weights, shown = [], [], []
    for repeat in range(settings.repeats):
        tried = {
            pair: question_scores(splits.valid, answered("valid", repeat, *pair))[0].mean()
            for pair in itertools.product(RANKING_WEIGHTS, RETRIEVAL_WEIGHTS)
        }
        variants = {
            "": list(tried),
            "_without_ranking": [pair for pair in tried if not pair[0]],
            "_without_bm25": [pair for pair in tried if not pair[1]],
            "_span_alone": [(0.0, 0.0)],
        }
        metrics: dict[str, Metric] = {}
        repeats.append(metrics)
        for suffix, allowed in variants.items():
            best = max(allowed, key=tried.__getitem__)
            f1, exact = question_scores(splits.asked, answers := answered("asked", repeat, *best))
            metrics |= {f"f1{suffix}": mean_of(f1), f"exact_match{suffix}": mean_of(exact)}
            if not suffix:
                weights.append(best)
                shown += answer_rows(splits.asked, answers, f1, repeat)
    evaluation.write_answers(shown)
    summary = evaluation.summarise(len(splits.asked), repeats, {"majority": majority_f1(splits)})
    is_retrieved = [
        any(answer_span(text, row.label) for text in own.paragraphs)
        for row, own in zip(splits.asked, found["asked"], strict=True)
    ]
    ranking, retrieval = np.mean(weights, axis=0).tolist()
    summary["metrics"] |= {"ranking_weight": ranking, "bm25_weight": retrieval}
    summary["metrics"] |= {"paragraphs": len(paragraphs), "retrieval_recall": float(np.mean(is_retrieved))}
    return with_counts(summary, replace(splits, train=training), outputs)
