"""Adds a graph model's score to the extractor's, with a weight that validation facts choose."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from kgmodels.inference.predictor import Predictor
from kgmodels.models.extractor.confidence import Confidence, fit_graph_weight
from tasks.core.progress import progress
from tasks.core.step import StepContext

MIN_CONFIDENCE = 0.05
MAX_SCORED = 20_000


def with_graph_scores(
    context: StepContext, candidates: pd.DataFrame, triples: pa.Table, confidence: Confidence, is_fitted: bool
) -> tuple[np.ndarray, Confidence]:
    """Return the candidates' joint scores, and the confidence with the graph model's weight.

    Only the likeliest candidates are scored, and only if training facts have both their entities. The others
    keep the extractor's score. `triples` holds the candidates' ids.
    """
    predictor = Predictor(context.inputs["graph_model"].path, context.inputs["split"].path, train_only=True)
    known, scores = predictor.known, candidates["score"].to_numpy()
    encoded, is_open = known.encode_ids(triples), np.ones(len(scores), bool)
    is_named = (encoded >= 0).all(axis=1)
    is_open[is_named] = ~known.trained_on(encoded[is_named])
    is_supported = is_named & (encoded[:, [0, 2]] < len(known.model.graph.entities)).all(axis=1)
    rows = np.flatnonzero(is_open & is_supported & (confidence.of(scores) >= MIN_CONFIDENCE))
    rows = rows[np.argsort(-scores[rows], kind="stable")[:MAX_SCORED]]
    with progress("graph model", len(rows), "facts") as advance:
        found = predictor.scores(encoded[rows], advance)
    rows, found = rows[np.isfinite(found)], found[np.isfinite(found)]
    if not is_fitted and len(rows):
        valid = pd.MultiIndex.from_arrays(known.in_splits(["valid"]).T)
        is_valid = pd.MultiIndex.from_arrays(encoded[rows].T).isin(valid)
        is_covered = candidates["covered_by"].to_numpy()[rows] == 0
        weight = fit_graph_weight(confidence, scores[rows], found, is_valid, is_covered)
        confidence = replace(confidence, graph_weight=weight, graph_mean=float(found.mean()))
    joint = scores.copy()
    joint[rows] += confidence.graph_weight * (found - confidence.graph_mean)
    return joint, confidence
