"""Relation prediction: rank the relation of each held-out triple, given its head and tail."""

from typing import Any

import numpy as np

from kgmodels.scoring.ranking import relation_ranks
from tasks.core.progress import progress
from tasks.evaluate.context import Trial
from tasks.evaluate.summary import no_ranks, summarise_ranks


def predict_relations(trial: Trial) -> dict[str, Any]:
    triples = trial.held.triples
    if not len(triples):
        return no_ranks(trial)
    asked = triples, int(trial.held.facts[:, 1].max()) + 1, trial.held.facts
    with progress("ranking", len(triples), "queries") as advance:
        ranks = relation_ranks(trial.scorer(), *asked, advance)
    counted = {name: relation_ranks(scorer, *asked) for name, scorer in trial.baselines().items()}
    baselines = {name: 1 / values for name, values in counted.items()}
    sides = np.full(len(triples), "relation")
    found = summarise_ranks(trial, triples, sides, ranks, baselines, {"entities": trial.by_novelty(triples)})
    found["metrics"]["baseline_hits_at_1"] = float(np.mean(counted[found["baseline"]] <= 1))
    return found
