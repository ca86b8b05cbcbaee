"""Extractive question answering. Among several paragraphs, WKLM's ranking score is added to the span's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tasks.probes.classification import with_counts
from tasks.probes.context import Metric, ProbeContext, mean_of, seeded_uniform
from tasks.probes.datasets import read_squad
from tasks.probes.metrics import answer_scores
from tasks.probes.splits import DatasetSplits, Example, read_splits

RANKING_WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


def _with_distractors(rows: Sequence[Example], count: int, seed: int) -> list[Example]:
    """Add to each question `count` paragraphs of its article that contain no answer."""
    articles: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        articles[row.group].update(text for text, _ in row.other)
    extended = []
    for row in rows:
        free = (text for text in articles[row.group] if not any(answer in text for answer in row.label))
        others = sorted(
            set(free) - {text for text, _ in row.other}, key=partial(seeded_uniform, seed, row.text)
        )
        extended.append(row._replace(other=[*row.other, *((text, None) for text in others[:count])]))
    return extended


def pair_table(rows: Sequence[Example]) -> pa.Table:
    """Return a row for each question and each of its paragraphs."""
    pairs = [
        {
            "question": number,
            "text": row.text,
            "other": text,
            "label": span,
            "has_distractors": len(row.other) > 1,
        }
        for number, row in enumerate(rows)
        for text, span in row.other
    ]
    return pa.Table.from_pylist(pairs)


def best_answers(
    pairs: pa.Table, windows: np.ndarray, weight: float, bonus: np.ndarray | None = None
) -> list[str]:
    """Return each question's best span, from the model's `windows` [W, 5].

    A paragraph's ranking score is that of its best window, and is added with this `weight`. So is
    any `bonus` [pairs] of its own.
    """
    rows = windows[:, 0].astype(np.int64)
    relevance = np.full(pairs.num_rows, -np.inf)
    np.maximum.at(relevance, rows, windows[:, 4])
    questions = pairs["question"].to_numpy()[rows]
    added = weight * relevance[rows] + (0 if bonus is None else bonus[rows])
    order = np.lexsort((-(windows[:, 3] + added), questions))
    best = order[np.unique(questions[order], return_index=True)[1]]
    return [
        pairs["other"][row].as_py()[int(start) : int(stop)]
        for row, (start, stop) in zip(rows[best], windows[best, 1:3], strict=True)
    ]


def question_scores(rows: Sequence[Example], answers: Sequence[str]) -> np.ndarray:
    """Return each question's F1 and exact match, as [2, questions]."""
    return np.array([answer_scores(row.label, answer) for row, answer in zip(rows, answers, strict=True)]).T


def answer_rows(
    rows: Sequence[Example], answers: Sequence[str], f1: np.ndarray, repeat: int
) -> list[dict[str, Any]]:
    """Return one repeat's rows of the table `probe_answers`."""
    return [
        {"query": row.text, "answer": row.label[0], "predicted": answer, "credit": credit, "repeat": repeat}
        for row, answer, credit in zip(rows, answers, f1, strict=True)
    ]


def majority_f1(splits: DatasetSplits) -> Metric:
    """Return the F1 of always giving training's commonest answer."""
    commonest = Counter(row.label[0] for row in splits.train).most_common(1)[0][0]
    return mean_of(question_scores(splits.asked, [commonest] * len(splits.asked))[0])


def answer_questions(evaluation: ProbeContext) -> dict[str, Any]:
    """Run extractive question answering, choosing the ranking weight on validation data."""
    settings = evaluation.probe.settings
    splits = read_splits(evaluation, partial(read_squad, drops=evaluation.step.drops))
    examples = {"train": splits.train, "valid": splits.valid, "asked": splits.asked}
    if settings.distractors:
        examples = {
            name: _with_distractors(rows, settings.distractors, evaluation.seed)
            for name, rows in examples.items()
        }
        splits = replace(splits, is_comparable=False)
    has_distractors = any(len(row.other) > 1 for row in examples["asked"])
    tables = {name: pair_table(rows) for name, rows in examples.items() if has_distractors or name != "valid"}
    outputs = evaluation.run_model(tables)

    def answered(split: str, repeat: int, weight: float) -> list[str]:
        return best_answers(tables[split], outputs[f"{split} {repeat}"], weight)

    repeats, weights, shown = [], [], []
    for repeat in range(settings.repeats):
        tried = {
            weight: question_scores(splits.valid, answered("valid", repeat, weight))[0].mean()
            for weight in RANKING_WEIGHTS
            if has_distractors
        }
        weights.append(weight := max(tried, key=lambda weight: tried[weight], default=0.0))
        f1, exact = question_scores(splits.asked, answers := answered("asked", repeat, weight))
        repeats.append({"f1": mean_of(f1), "exact_match": mean_of(exact)})
        if has_distractors:
            repeats[-1]["f1_without_ranking"] = mean_of(
                question_scores(splits.asked, answered("asked", repeat, 0.0))[0]
            )
        shown += answer_rows(splits.asked, answers, f1, repeat)
    evaluation.write_answers(shown)
    found = evaluation.summarise(len(splits.asked), repeats, {"majority": majority_f1(splits)})
    found["metrics"] |= {"ranking_weight": float(np.mean(weights))} if has_distractors else {}
    return with_counts(found, splits, outputs)
