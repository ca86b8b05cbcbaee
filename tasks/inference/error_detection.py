"""A graph's own least plausible facts, each judged by a model that was trained without it."""

import shutil
from functools import partial

import numpy as np
import pyarrow as pa

from kgmodels.data.graph import TRIPLE
from kgmodels.data.parquet import parts, read_table
from kgmodels.inference.predictor import Predictor
from tasks.core.database import open_database
from tasks.core.progress import progress
from tasks.core.step import Output, Step, StepContext
from tasks.core.tables import write_table
from tasks.inference.suggest import FACT
from tasks.inference.user_tables import Row
from tasks.split.reverses import find_reverses, group_reverses

VALID_SHARE = 0.1
DOUBTED = FACT | {"likelier_tail": pa.string(), "likelier_tail_name": pa.string()}


def fold_step(fold: int, folds: int, seed: int) -> Step:
    """A split whose test triples are one fold. Produce it with a run's split as the input `split`."""
    settings = {"fold": fold, "folds": folds, "seed": seed, "valid": VALID_SHARE}
    return Step("split", "fold", 2, settings, {}, partial(_build, settings))


def _build(settings: dict[str, float], context: StepContext) -> None:
    whole = context.inputs["split"].path
    with open_database(context) as database:
        find_reverses(database, "triples")
        group_reverses(database)
        database.write(context.out / "triples", "split/fold", **settings)
    write_table(context.out / "negatives", read_table(whole / "negatives").slice(0, 0))
    for table in ("entities", "relations"):
        (context.out / table).mkdir()
        for part in parts(whole / table):
            shutil.copy(part, context.out / table)


def doubts(model: Output, fold: Output, top: int) -> tuple[list[Row], int]:
    """The fold's least plausible facts, and the number that the model cannot judge."""
    predictor = Predictor(model.path, fold.path, train_only=True)
    known, calibration = predictor.known, predictor.known.model.calibration
    triples = known.in_splits(["test"])
    with progress("scoring", len(triples), "facts") as advance:
        scores = predictor.scores(triples, advance)
    judged = np.flatnonzero(np.isfinite(scores))
    rows = []
    for place in judged[np.argsort(scores[judged], kind="stable")[:top]]:
        row: Row = dict(known.spell(triples[place]))
        chance = calibration.probabilities(scores[[place]]).item() if calibration else None
        head, relation, tail = (row[part] for part in TRIPLE)
        [best] = predictor.predict(head=head, relation=relation, top=1)
        other = {"likelier_tail": best["entity"], "likelier_tail_name": best["name"]}
        row |= {"probability": chance, "score": float(scores[place])}
        rows.append(row | (dict.fromkeys(other) if best["entity"] == tail else other))
    return rows, len(triples) - len(judged)
