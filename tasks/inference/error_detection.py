"""Error detection by cross-validation: each fact is scored by a model that was trained without it."""

import shutil
from functools import partial

import numpy as np
import pyarrow as pa

from kgmodels.data.parquet import parts, read_table
from kgmodels.inference.predictor import Predictor
from tasks.core.database import open_database
from tasks.core.progress import progress
from tasks.core.step import Output, Step, StepContext
from tasks.core.tables import write_table
from tasks.inference.suggest import FACT_COLUMNS
from tasks.inference.user_tables import Row
from tasks.split.reverses import find_reverses, group_reverses

VALID_SHARE = 0.1
MIN_RELATION_FACTS = 5
"""A model finds any fact of a rarer relation implausible, so those would fill the list."""
ERROR_COLUMNS = FACT_COLUMNS | {"likelier_tail": pa.string(), "likelier_tail_name": pa.string()}


def fold_step(fold: int, folds: int, seed: int) -> Step:
    """Return a split whose test triples are one fold. Run it with a run's split as the input `split`."""
    settings = {"fold": fold, "folds": folds, "seed": seed, "valid": VALID_SHARE}
    return Step("split", "fold", 2, settings, {}, partial(_build, settings))


def _build(settings: dict[str, float], context: StepContext) -> None:
    source = context.inputs["split"].path
    with open_database(context) as database:
        find_reverses(database, "triples")
        group_reverses(database)
        database.write(context.out / "triples", "split/fold", **settings)
    write_table(context.out / "negatives", read_table(source / "negatives").slice(0, 0))
    for table in ("entities", "relations"):
        (context.out / table).mkdir()
        for part in parts(source / table):
            shutil.copy(part, context.out / table)


def least_plausible_in_fold(model: Output, fold: Output, top: int) -> tuple[list[Row], int]:
    """Return the fold's least plausible facts, and the number of facts that the model cannot score."""
    predictor = Predictor(model.path, fold.path, train_only=True)
    held_out = predictor.known.in_splits(["test"])
    trained = np.bincount(
        predictor.known.model.graph.triples[:, 1], minlength=len(predictor.known.relations.ids)
    )
    triples = held_out[trained[held_out[:, 1]] >= MIN_RELATION_FACTS]
    with progress("scoring", len(triples), "facts") as advance:
        scores = predictor.scores(triples, advance)
    scored = np.flatnonzero(np.isfinite(scores))
    lowest = scored[np.argsort(scores[scored], kind="stable")[:top]]
    rows = []
    for index, probability in zip(lowest, predictor.probabilities(scores[lowest]), strict=True):
        row: Row = dict(predictor.known.decode(triples[index]))
        [best] = predictor.predict(head=row["head"], relation=row["relation"], top=1)
        likelier = {"likelier_tail": best["entity"], "likelier_tail_name": best["name"]}
        row |= {"probability": probability, "score": float(scores[index])}
        rows.append(row | (dict.fromkeys(likelier) if best["entity"] == row["tail"] else likelier))
    return rows, len(held_out) - len(scored)
