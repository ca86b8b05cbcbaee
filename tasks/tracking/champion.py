"""The champion-challenger comparison of two models, which may come from different versions of a graph."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch

from kgmodels.data.parquet import read_table
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.inference.known_graph import KnownGraph
from kgmodels.inference.predictor import Predictor
from kgmodels.scoring.ranking import LinkQueries

MAX_TRIPLES = 5000


@dataclass(frozen=True)
class ChampionComparison:
    """The two models' filtered MRRs on the same queries. The field names are stored in tags."""

    queries: int
    challenger: float | None
    holder: float | None

    @property
    def challenger_wins(self) -> bool:
        return (self.challenger or 0) > (self.holder or 0)


def compare_models(challenger: Path, incumbent: Path, split: Path) -> ChampionComparison:
    """Rank the split's validation triples that neither model was trained on, with both model folders."""
    asserted = read_table(split / "triples").filter(pc.field("split").isin(["train", "valid"]))
    graphs = [Predictor(folder).known for folder in (challenger, incumbent)]
    facts = [known.encode_ids(asserted) for known in graphs]
    is_fair = pc.equal(asserted["split"], "valid").to_numpy().copy()
    for known, triples in zip(graphs, facts, strict=True):
        is_named = (triples >= 0).all(axis=1)
        is_fair[is_named] &= ~known.trained_on(triples[is_named])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_fair))[:MAX_TRIPLES]
    if not len(rows):
        return ChampionComparison(0, None, None)
    return ChampionComparison(
        2 * len(rows), *(_mrr(known, triples, rows) for known, triples in zip(graphs, facts, strict=True))
    )


@torch.inference_mode()
def _mrr(known: KnownGraph, facts: np.ndarray, rows: np.ndarray) -> float:
    """Return the filtered MRR of the facts in `rows`. A query with an unknown name scores 0."""
    is_named = facts.min(axis=1) >= 0
    if not is_named[rows].any():
        return 0.0
    ends = facts[:, [0, 2]]
    asked = LinkQueries(
        *Queries.of(facts[rows[is_named[rows]]]), np.unique(ends[ends >= 0]), FilterIndex(facts[is_named])
    )
    return float(np.sum(1 / asked.ranks(known.model.scorer(known.model.full_graph))) / (2 * len(rows)))
