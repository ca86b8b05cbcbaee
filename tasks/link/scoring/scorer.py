"""The probability that a match is a mention of a sense: the prior, corrected by boosted trees.

XGBoost is imported late, because that takes a second and a small corpus has no trees.
"""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tasks.link.scoring.features import COLUMN, FEATURES, Matrix

SCORER_FILE = "scorer.ubj"
Supervision = Literal["links", "unambiguous matches", "none"]

# Without links, only the context is learned. More of any of these never counts against an entity.
EVIDENCE = ("edges", "edge_weight", "shared_neighbours", "other_wordings", "description_overlap")
CONTEXT = (*EVIDENCE, "edge_distance", "description_words", "degree", "document_matches")
# The graph is incomplete, so a context that does not fit weighs less than one that does.
CONTEXT_RANGE = (-0.3, 4.0)
# The log-odds that boosting starts from, beside the prior's.
EVIDENCE_LOG_ODDS = 1.5
# For "York" in "Duke of York", and "French" in "a French company". A longer name is less in doubt.
MODIFIER_LOG_ODDS = -4.0
ROUNDS = {"links": 100, "unambiguous matches": 40}
PARAMETERS = {
    "objective": "binary:logistic",
    "tree_method": "hist",
    "max_bin": 64,
    "max_depth": 5,
    "eta": 0.15,
    "min_child_weight": 5,
    "max_delta_step": 3,
    # One thread and a fixed seed give the same trees on every run.
    "nthread": 1,
    "seed": 0,
}


class Scorer:
    """Scores rows of features with the trees in a link stage's folder."""

    def __init__(self, folder: Path, supervision: Supervision) -> None:
        self._supervision = supervision
        if supervision != "none":
            import xgboost

            self._trees = xgboost.Booster({"nthread": 1})
            self._trees.load_model(bytearray((folder / SCORER_FILE).read_bytes()))

    def probabilities(self, rows: Matrix) -> NDArray[np.float64]:
        """Return each row's probability. The rest is that of another sense, or of no link."""
        log_odds = _start(rows, self._supervision)
        if self._supervision != "none" and len(rows):
            log_odds = self._trees.inplace_predict(
                _columns(rows, self._supervision), predict_type="margin", base_margin=log_odds
            )
        if self._supervision != "links":
            log_odds = _prior_log_odds(rows) + np.clip(log_odds, *CONTEXT_RANGE)
        return 1 / (1 + np.exp(-log_odds.astype(np.float64)))


def fit_scorer(folder: Path, supervision: Supervision, rows: Matrix, labels: NDArray[np.bool_]) -> None:
    """Fit the trees, and write them to the link stage's folder.

    With unambiguous matches, half of the rows have a random entity in place of the right one. The trees'
    log-odds are then the log likelihood ratio of the context (noise-contrastive estimation).
    """
    import xgboost

    parameters: dict[str, Any] = dict(PARAMETERS)
    if supervision != "links":
        parameters |= {
            "max_depth": 3,
            "monotone_constraints": tuple(int(name in EVIDENCE) for name in CONTEXT),
        }
    data = xgboost.DMatrix(
        _columns(rows, supervision), labels, base_margin=_start(rows, supervision), nthread=1
    )
    trees = xgboost.train(parameters, data, ROUNDS[supervision])
    (folder / SCORER_FILE).write_bytes(trees.save_raw("ubj"))


def _columns(rows: Matrix, supervision: Supervision) -> Matrix:
    return rows[:, [COLUMN[name] for name in (FEATURES if supervision == "links" else CONTEXT)]]


def _start(rows: Matrix, supervision: Supervision) -> NDArray[np.floating]:
    """Return the log-odds that the trees add to."""
    if supervision == "links":
        # No source links every name, so the prior is taken at half its strength.
        return _prior_log_odds(rows) / 2 - 1
    has_evidence = rows[:, [COLUMN[name] for name in ("edges", "other_wordings", "description_overlap")]] > 0
    return (EVIDENCE_LOG_ODDS * has_evidence.sum(axis=1)).astype(np.float32)


def _prior_log_odds(rows: Matrix) -> NDArray[np.floating]:
    is_modifier = np.maximum(rows[:, COLUMN["is_part_of_name"]], rows[:, COLUMN["is_nationality"]])
    return np.log(rows[:, COLUMN["odds"]]) + MODIFIER_LOG_ODDS * is_modifier / rows[:, COLUMN["words"]]
