"""Relation prediction: rank the relation of each held-out triple, given its head and tail."""

from typing import Any

import numpy as np

from kgmodels.scoring.ranking import relation_ranks
from tasks.core.progress import progress
from tasks.evaluate.context import EvaluationContext
from tasks.evaluate.summary import no_ranks, summarise_ranks


def predict_relations(evaluation: EvaluationContext) -> dict[str, Any]:
    """Rank all relations for each held-out triple."""
    triples = evaluation.splits.triples
    if not len(triples):
        return no_ranks(evaluation)
    asked = triples, int(evaluation.splits.all_triples[:, 1].max()) + 1, evaluation.splits.all_triples
    with progress("ranking", len(triples), "queries") as advance:
        ranks = relation_ranks(evaluation.scorer(), *asked, advance)
    counted = {name: relation_ranks(scorer, *asked) for name, scorer in evaluation.baselines().items()}
    baselines = {name: 1 / values for name, values in counted.items()}
    sides = np.full(len(triples), "relation")
    found = summarise_ranks(
        evaluation, triples, sides, ranks, baselines, {"entities": evaluation.by_novelty(triples)}
    )
    found["metrics"]["baseline_hits_at_1"] = float(np.mean(counted[found["baseline"]] <= 1))
    return found
