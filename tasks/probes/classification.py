"""The fine-tuned tasks that label a text: entity typing, relation classification and GLUE."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from kgmodels.errors import BadInput
from kgmodels.probes.classifiers import QUERIES_PER_WAY, episodes
from tasks.probes import metrics
from tasks.probes.context import Metric, ProbeContext, contamination_slices, mean_of
from tasks.probes.datasets import glue_layout, read_glue, read_relations, read_typing
from tasks.probes.facts import stated_fact
from tasks.probes.splits import DatasetSplits, Example, files_by_split, read_splits

Measure = Callable[[np.ndarray, np.ndarray], float]
GLUE_MEASURES: dict[str, dict[str, Measure]] = {
    "accuracy": {"accuracy": metrics.accuracy},
    "matthews": {"matthews": metrics.pearson, "accuracy": metrics.accuracy},
    "f1": {"f1": metrics.f1, "accuracy": metrics.accuracy},
    "pearson": {"pearson": metrics.pearson, "spearman": metrics.spearman},
}


def _table(rows: Sequence[Example], labels: np.ndarray) -> pa.Table:
    columns = {
        "text": [row.text for row in rows],
        "mentions": [row.mentions for row in rows],
        "label": labels.tolist(),
    }
    return pa.table(columns | {"other": pa.array([row.other for row in rows], pa.string())})


def _shown(row: Example) -> str:
    marked = [row.text[mention["start"] : mention["stop"]] for mention in row.mentions]
    return " | ".join(filter(None, [row.text, row.other, *marked]))


def _metric(measure: Measure, gold: np.ndarray, predicted: np.ndarray) -> Metric:
    return lambda rows: measure(gold[rows], predicted[rows])


def _fine_tune_and_score(
    evaluation: ProbeContext,
    splits: DatasetSplits,
    labels: Callable[[Sequence[Example]], np.ndarray],
    classes: int,
    decide: Callable[[np.ndarray], np.ndarray],
    decode: Callable[[Any], str],
    wanted: Mapping[str, Measure],
) -> dict[str, Any]:
    """Fine-tune the model, write its answers and return the result.

    `labels` encodes the examples' labels, `decide` turns logits into encoded labels, and `decode` turns one
    back into text.
    """
    train, gold = labels(splits.train), labels(splits.asked)
    outputs = evaluation.run_model(
        {"train": _table(splits.train, train), "asked": _table(splits.asked, gold)}, classes
    )
    answers = [decide(outputs[f"asked {repeat}"]) for repeat in range(evaluation.probe.settings.repeats)]
    evaluation.write_answers(
        [
            {"query": _shown(row), "answer": decode(right), "predicted": decode(said), "repeat": repeat}
            | {"credit": None if classes == 1 and gold.ndim == 1 else float(np.all(right == said))}
            for repeat, predicted in enumerate(answers)
            for row, right, said in zip(splits.asked, gold, predicted, strict=True)
        ]
    )
    # An empty set of types would score 0, and so flatter the model.
    stated = train[train.any(axis=1)] if train.ndim == 2 and train.any() else train
    values, counts = np.unique(stated, axis=0, return_counts=True)
    constants = {"majority": values[counts.argmax()]} | ({"all_positive": 1} if "f1" in wanted else {})
    main = next(iter(wanted.values()))
    baselines = {
        name: _metric(main, gold, np.broadcast_to(value, gold.shape)) for name, value in constants.items()
    }
    repeats = [
        {name: _metric(measure, gold, predicted) for name, measure in wanted.items()} for predicted in answers
    ]
    known = evaluation.exposure()
    slices = contamination_slices([known[stated_fact(row)[::2]] for row in splits.asked]) if known else {}
    found = evaluation.summarise(len(gold), repeats, baselines, slices)
    return with_counts(found, splits, outputs)


def with_counts(
    found: dict[str, Any], splits: DatasetSplits, outputs: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """Add the counts that every fine-tuned task reports to its result."""
    found["metrics"] |= {"training_examples": len(splits.train), "comparable": int(splits.is_comparable)}
    found["metrics"] |= {"entity_nodes": int(outputs["entity_nodes"])} if "entity_nodes" in outputs else {}
    found["metrics"]["truncated_texts"] = int(outputs.get("cut", 0))
    return found


def _one_class(
    evaluation: ProbeContext, splits: DatasetSplits, wanted: Mapping[str, Measure]
) -> dict[str, Any]:
    names = sorted({row.label for row in splits.train + splits.asked})
    if {row.label for row in splits.train}.isdisjoint(row.label for row in splits.asked):
        raise BadInput(
            f"probes.{evaluation.probe.name}: no label of the evaluated split occurs in training. "
            "For FewRel, give one file, or use the task few_shot."
        )
    numbers = {name: number for number, name in enumerate(names)}

    def labels(rows: Sequence[Example]) -> np.ndarray:
        return np.array([numbers[row.label] for row in rows])

    return _fine_tune_and_score(
        evaluation,
        splits,
        labels,
        max(2, len(names)),
        lambda logits: logits[:, : len(names)].argmax(axis=1),
        names.__getitem__,
        wanted,
    )


def type_entities(evaluation: ProbeContext) -> dict[str, Any]:
    """Run entity typing, in which a mention may have several types."""
    splits = read_splits(evaluation, read_typing)
    names = np.array(sorted({name for row in splits.train + splits.asked for name in row.label}) or [""])
    is_always_typed = all(row.label for row in splits.train)

    def labels(rows: Sequence[Example]) -> np.ndarray:
        return np.array([np.isin(names, row.label) for row in rows])

    def decide(logits: np.ndarray) -> np.ndarray:
        return (logits > 0) | (is_always_typed & (logits == logits.max(axis=1, keepdims=True)))

    wanted = {"micro_f1": metrics.f1, "macro_f1": metrics.loose_macro_f1, "accuracy": metrics.accuracy}
    return _fine_tune_and_score(
        evaluation, splits, labels, len(names), decide, lambda chosen: ", ".join(names[chosen]), wanted
    )


def classify_relations(evaluation: ProbeContext) -> dict[str, Any]:
    """Run relation classification."""
    wanted = {"accuracy": metrics.accuracy, "macro_f1": metrics.class_macro_f1}
    return _one_class(evaluation, read_splits(evaluation, read_relations), wanted)


def run_glue(evaluation: ProbeContext) -> dict[str, Any]:
    """Run one GLUE task, which its files' header identifies."""
    splits = read_splits(evaluation, partial(read_glue, drops=evaluation.step.drops))
    main = next(
        layout.main for file in files_by_split(evaluation).values() if (layout := glue_layout(file)[0])
    )
    if main != "pearson":
        return _one_class(evaluation, splits, GLUE_MEASURES[main])
    # Centred targets are learned sooner, and give the same correlations.
    mean = np.mean([row.label for row in splits.train])

    def labels(rows: Sequence[Example]) -> np.ndarray:
        return np.array([row.label for row in rows]) - mean

    return _fine_tune_and_score(
        evaluation,
        splits,
        labels,
        1,
        lambda logits: logits[:, 0],
        lambda score: f"{score + mean:.6g}",
        GLUE_MEASURES[main],
    )


def classify_few_shot(evaluation: ProbeContext) -> dict[str, Any]:
    """Run few-shot relation classification, on relations that training does not have.

    A query is an episode, with QUERIES_PER_WAY sentences for each of its relations.
    """
    ways, shots = evaluation.probe.settings.ways, evaluation.probe.settings.shots
    splits = read_splits(
        evaluation, lambda file: (row._replace(group=row.label) for row in read_relations(file)), ways
    )
    if shared := {row.label for row in splits.train} & {row.label for row in splits.asked}:
        raise BadInput(
            f"probes.{evaluation.probe.name}: '{min(shared)}' is in both the training and the evaluated "
            "split. Give one file, or splits with different relations."
        )
    tables = {}
    for name, rows in (("train", splits.train), ("asked", splits.asked)):
        sizes = Counter(row.label for row in rows)
        if len(sizes) < ways or min(sizes.values()) < shots + QUERIES_PER_WAY:
            raise BadInput(
                f"probes.{evaluation.probe.name}: each split needs {ways} relations, and each relation "
                f"{shots + QUERIES_PER_WAY} sentences. Lower ways or shots, or give more data."
            )
        tables[name] = _table(rows, np.unique([row.label for row in rows], return_inverse=True)[1])
    outputs = evaluation.run_model(tables, ways)
    rng = np.random.default_rng(evaluation.seed)
    sampled = episodes(
        tables["asked"]["label"].to_numpy(), ways, shots, evaluation.probe.settings.episodes, rng
    )
    repeats = [
        {
            "accuracy": mean_of(
                np.array([episode_accuracy(outputs[f"asked {repeat}"][rows], shots) for rows in sampled])
            )
        }
        for repeat in range(evaluation.probe.settings.repeats)
    ]
    return with_counts(
        evaluation.summarise(len(sampled), repeats, {"majority": lambda rows: 1 / ways}), splits, outputs
    )


def episode_accuracy(vectors: np.ndarray, shots: int) -> float:
    """Return the accuracy of the nearest prototype, from vectors [ways, shots + queries, width]."""
    distances = np.square(vectors[:, shots:, None] - vectors[:, :shots].mean(axis=1)).sum(axis=-1)
    return float(np.mean(distances.argmin(axis=-1) == np.arange(len(vectors))[:, None]))
