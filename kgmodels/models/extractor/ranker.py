"""Boosted trees that judge a candidate fact by all its documents and by the graph."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kgmodels.models.extractor.ensemble import FOLDS, UNTRAINED
from kgmodels.models.extractor.features import ENTITY_FEATURES, TRIPLE

TREES = 250
PARAMETERS = {
    "objective": "binary:logistic", "max_depth": 6, "eta": 0.06, "min_child_weight": 1, "reg_lambda": 5,
    "subsample": 0.7, "colsample_bytree": 0.3, "max_bin": 64, "nthread": 1,
}  # fmt: skip
NOT_FEATURES = (*TRIPLE, "fold", "covered_by")
# Unconstrained trees learn that a fact which other folds' readers trained on raises its competitors' scores.
# That finds training facts, and no others.
RISING = re.compile(r".*(probability|related|share|name_match_|_ratio|_lead|similarity|_fit|_step).*")
FALLING = re.compile(r".*_others|indirect_.*|document_.*facts|(entities|gap|sentences)_min")
MIN_POSITIVES = 20
"""With fewer training facts among the candidates, the reader's own probability ranks them."""


def _reader_logits(candidates: pd.DataFrame) -> np.ndarray:
    probability = candidates["probability"].to_numpy().clip(1e-4, 1 - 1e-4)
    return np.log(probability / (1 - probability))


def fit_ranker(candidates: pd.DataFrame, is_fact: np.ndarray, seed: int) -> list[bytes]:
    """Return a model for each fold of the pairs, fitted on the other folds, in XGBoost's binary JSON."""
    import xgboost

    if is_fact.sum() < MIN_POSITIVES:
        return []
    features = candidates.drop(columns=list(NOT_FEATURES)).astype(np.float32)
    # Each candidate is also shown as if the graph knew neither entity, as with those of a new document.
    unknown = features.assign(**dict.fromkeys(ENTITY_FEATURES, np.float32("nan")))
    is_known, folds = features[ENTITY_FEATURES[0]].notna().to_numpy(), candidates["fold"].to_numpy()
    signs = {name: -1 if FALLING.fullmatch(name) else int(bool(RISING.fullmatch(name))) for name in features}
    parameters, models = PARAMETERS | {"seed": seed, "monotone_constraints": signs}, []
    for fold in range(FOLDS):
        rows = (folds != fold) & (folds != UNTRAINED)
        data = xgboost.QuantileDMatrix(
            pd.concat([features[rows & is_known], unknown[rows]]),
            np.concatenate([is_fact[rows & is_known], is_fact[rows]]),
            weight=np.repeat([1, 0.5], [(rows & is_known).sum(), rows.sum()]),
            max_bin=64,
        )
        models.append(bytes(xgboost.train(parameters, data, TREES).save_raw("ubj")))
    return models


def ranker_scores(models: Sequence[bytes], candidates: pd.DataFrame) -> np.ndarray:
    """Return each candidate's logit of being a training fact, from models that never saw its pair."""
    import xgboost

    if not models or candidates.empty:
        return _reader_logits(candidates)
    scores, folds = np.zeros(len(candidates)), candidates["fold"].to_numpy()
    for fold, model in enumerate(models):
        booster: Any = xgboost.Booster(model_file=bytearray(model))
        if (rows := (folds == fold) | (folds == UNTRAINED)).any():
            features = candidates.loc[rows, booster.feature_names].astype(np.float32)
            weights = np.where(folds[rows] == UNTRAINED, 1 / FOLDS, 1)
            scores[rows] += weights * booster.inplace_predict(features, predict_type="margin")
    return scores
