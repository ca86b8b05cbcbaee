"""Labelled examples, and their training, validation and test splits."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kgmodels.errors import BadInput
from tasks.probes.context import ProbeContext, seeded_uniform
from tasks.probes.records import UNNAMED_FILE
from tasks.readers.compressed import plain_name

_SPLIT = re.compile(r"(?<![a-z])(?:(train)|(dev|val)|(test))")


class Example(NamedTuple):
    """One labelled text. `other` is a second text, or a question's paragraphs."""

    text: str
    label: Any
    group: str
    """Its article, entity or relation. A group is never divided between splits."""
    other: Any = None
    mentions: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class DatasetSplits:
    """A data set's splits. `asked` is the evaluated one, and `is_comparable` means all are as published."""

    train: list[Example]
    valid: list[Example]
    asked: list[Example]
    is_comparable: bool


def files_by_split(evaluation: ProbeContext) -> dict[str, Path]:
    """Return the file of each split, going by its name. A single file is the whole set, whatever its name."""
    if len(evaluation.files) == 1:
        return {"test": evaluation.files[0]}
    found: dict[str, Path] = {}
    for file in evaluation.files:
        if not (match := _SPLIT.search(plain_name(file).name)):
            evaluation.step.drops.add(UNNAMED_FILE, file.name)
            continue
        split = ("train", "valid", "test")[(match.lastindex or 1) - 1]
        if split in found:
            raise BadInput(
                f"probes.{evaluation.probe.name}.path: {found[split]} and {file} are both the "
                f"{split} split. Keep one."
            )
        found[split] = file
    return found


def read_splits(
    evaluation: ProbeContext, read: Callable[[Path], Iterable[Example]], min_groups: int = 1
) -> DatasetSplits:
    """Read a data set's splits, and make any that it lacks by splitting its groups.

    If the test file has no labels, the published validation split takes its place.
    """
    given = {split: rows for split, file in files_by_split(evaluation).items() if (rows := list(read(file)))}
    if not given:
        raise BadInput(
            f"probes.{evaluation.probe.name}.path: {evaluation.probe.path} holds no labelled train, "
            "dev or test file."
        )
    is_whole = len(given) == 3
    if is_whole:
        train, valid, test = given["train"], given["valid"], given["test"]
    elif len(given) == 1:
        train, valid, test = _split_by_group(evaluation, next(iter(given.values())), (0.2, 0.2), min_groups)
    else:
        first, test = (given[split] for split in ("train", "valid", "test") if split in given)
        train, valid = _split_by_group(evaluation, first, (0.1,), min_groups)
    limit = evaluation.probe.settings.max_examples or len(train)
    if len(train) > limit:
        evaluation.step.drops.add(
            "training example beyond max_examples", train[limit].text, len(train) - limit
        )
        train, is_whole = (
            sorted(train, key=lambda row: seeded_uniform(evaluation.seed, "kept", row.text))[:limit],
            False,
        )
    return DatasetSplits(train, valid, valid if evaluation.split == "valid" else test, is_whole)


def _split_by_group(
    evaluation: ProbeContext, rows: list[Example], shares: Sequence[float], min_groups: int
) -> list[list[Example]]:
    """Return the training split, and then one split with each share of the groups."""
    groups = sorted(
        {row.group for row in rows}, key=lambda group: seeded_uniform(evaluation.seed, "group", group)
    )
    sizes = [max(min_groups, round(share * len(groups))) for share in shares]
    if len(groups) - sum(sizes) < min_groups:
        raise BadInput(
            f"probes.{evaluation.probe.name}.path: {len(groups)} articles, entities or relations are too few "
            f"for {len(shares) + 1} splits of {min_groups}. Give more data, or files for train, dev and test."
        )
    indices = [index for index, size in enumerate([len(groups) - sum(sizes), *sizes]) for _ in range(size)]
    split_of = dict(zip(groups, indices, strict=True))
    return [[row for row in rows if split_of[row.group] == index] for index in range(len(shares) + 1)]
