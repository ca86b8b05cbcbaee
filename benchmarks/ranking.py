"""Filtered ranking of WN18RR's test set beside PyKEEN's, with the same vectors: metrics, then speed."""

import argparse
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.measure import data_folder
from kgmodels.data.graph import Graph, Nodes
from kgmodels.data.queries import FilterIndex, Queries
from kgmodels.models.complex import ComplexScorer
from kgmodels.models.frequency import FrequencyScorer
from kgmodels.models.translational import TranslationScorer
from kgmodels.scoring.metrics import rank_metrics
from kgmodels.scoring.ranking import LinkQueries
from kgmodels.scoring.scorer import CandidateScorer, Scorer

WIDTH = 200
"""Real numbers in a vector."""
TOLERANCE = 1e-6
PYKEEN_NAMES = {"mrr": "inverse_harmonic_mean_rank", "mr": "arithmetic_mean_rank"}
PYKEEN_NAMES |= {f"hits_at_{k}": f"hits_at_{k}" for k in (1, 3, 10)}
BATCH_SIZES = [1 << power for power in range(11)]
SLICE_SIZES = (None, 2048, 256)
TRIAL_SECONDS, LONGEST_BATCH_SECONDS, PYKEEN_SECONDS = 0.25, 2, 25


@dataclass(frozen=True)
class Data:
    graph: Graph
    facts: np.ndarray
    test: np.ndarray

    @classmethod
    def read(cls, folder: Path, limit: int | None) -> "Data":
        """The test triples are shuffled, so that their first few are a fair sample."""
        splits = [np.loadtxt(folder / f"{name}.tsv", str) for name in ("train", "dev", "test")]
        ids = np.concatenate(splits)
        entities, ends = np.unique(ids[:, [0, 2]], return_inverse=True)
        relations, middle = np.unique(ids[:, 1], return_inverse=True)
        facts = np.stack([ends[:, 0], middle, ends[:, 1]], axis=1)
        graph = Graph(
            Nodes(pa.table({"id": entities})), Nodes(pa.table({"id": relations})), facts[: len(splits[0])]
        )
        return cls(graph, facts, np.random.default_rng(0).permutation(facts[-len(splits[2]) :])[:limit])

    @property
    def entities(self) -> np.ndarray:
        return np.arange(len(self.graph.entities))

    def ranks(self, scorer: Scorer) -> np.ndarray:
        return LinkQueries(*Queries.of(self.test), self.entities, FilterIndex(self.facts)).ranks(scorer)


class Contest(NamedTuple):
    name: str
    target: int
    """How many times PyKEEN's speed ours should be."""
    ours: Scorer
    theirs: dict[str, Any]


class Recorded(Scorer):
    """Keeps each query's scores, and stands in for a PyKEEN model that gives the very same."""

    device = torch.device("cpu")

    def __init__(self, scorer: Scorer, entities: int) -> None:
        self.scorer, self.num_entities = scorer, entities
        self.scores: dict[tuple[int, ...], np.ndarray] = {}

    def for_candidates(self, candidates: np.ndarray) -> CandidateScorer:
        rank = self.scorer.for_candidates(candidates)
        return lambda queries: np.stack(
            list(map(self.scores.setdefault, zip(*queries, strict=True), rank(queries)))
        )

    def predict(self, hrt_batch: Tensor, target: str, **_: Any) -> Tensor:
        predicts_head = target == "head"
        keys = [(t if predicts_head else h, r, predicts_head) for h, r, t in hrt_batch.tolist()]
        return torch.from_numpy(np.stack([self.scores[key] for key in keys]))

    def eval(self) -> None:
        pass

    def to(self, _: torch.device) -> "Recorded":
        return self


def pykeen_model(data: Data, name: str, entities: Tensor, relations: Tensor, **options: Any) -> Any:
    """Make a PyKEEN model of these vectors. With twice the relations, each is followed by its inverse."""
    from pykeen import models
    from pykeen.triples import CoreTriplesFactory

    count = len(data.graph.relations)
    factory = CoreTriplesFactory(
        torch.from_numpy(data.graph.triples), len(entities), count, len(relations) > count
    )
    model = getattr(models, name)(
        triples_factory=factory, embedding_dim=entities.shape[1], random_seed=0, **options
    )
    for [table], vectors in (
        (model.entity_representations, entities),
        (model.relation_representations, relations),
    ):
        [weight] = table.parameters()
        weight.data.copy_((torch.view_as_real(vectors) if vectors.is_complex() else vectors).flatten(1))
    return model.eval()


def contests(data: Data) -> Iterator[Contest]:
    """Yield the models to compare, on random vectors mixed with their neighbours' so answers rank high."""
    torch.manual_seed(0)
    graph = data.graph
    queries, answers = Queries.of(graph.triples)
    entities = torch.randn(len(graph.entities), WIDTH)
    for _ in range(3):
        entities = normalize(entities.index_add(0, torch.from_numpy(queries.anchor), entities[answers]))
    steps = 0.1 * normalize(torch.randn(len(graph.relations), WIDTH))

    points, turns = torch.complex(*entities.chunk(2, dim=1)), 1 + torch.complex(*steps.chunk(2, dim=1))
    roles = torch.stack([turns, turns.conj()], dim=1).flatten(0, 1)
    peers = {
        "ComplEx": pykeen_model(data, "ComplEx", points, turns),
        # The same scores, but head queries too become one matrix product.
        "ComplEx with inverse relations": pykeen_model(data, "ComplEx", points, roles),
    }
    ours = ComplexScorer(graph, entities, torch.cat([roles.real, roles.imag], dim=1))
    yield Contest("complex", 10, ours, peers)
    peers = {"TransE": pykeen_model(data, "TransE", entities, steps, scoring_fct_norm=1)}
    yield Contest("transe, L1", 4, TranslationScorer(graph, [entities], steps, 1), peers)


def pykeen_evaluator() -> Any:
    """Make a PyKEEN evaluator that computes only the metrics that ours does."""
    from pykeen.evaluation import RankBasedEvaluator

    names = ["mrr", "mr", *["hits_at_k"] * 3]
    options = [None, None, *({"k": k} for k in (1, 3, 10))]
    return RankBasedEvaluator(
        metrics=names, metrics_kwargs=options, add_defaults=False, clear_on_finalize=False
    )


def pykeen_evaluation(data: Data, model: Any, triples: int, batch: int, slice_size: int | None) -> Any:
    evaluator, test, facts = pykeen_evaluator(), *map(torch.from_numpy, (data.test[:triples], data.facts))
    evaluator.evaluate(model, test, batch, slice_size, use_tqdm=False, additional_filter_triples=[facts])
    return evaluator


def realistic_metrics(evaluator: Any) -> dict[str, float]:
    found = evaluator.finalize()
    return {name: found.get_metric(f"both.realistic.{theirs}") for name, theirs in PYKEEN_NAMES.items()}


def metrics_agree(data: Data, name: str, scorer: Scorer) -> bool:
    """Compare ranks and metrics with PyKEEN's, whose float32 is too coarse for a large mean rank."""
    recorded = Recorded(scorer, len(data.entities))
    ranks = data.ranks(recorded)
    evaluator = pykeen_evaluation(data, recorded, len(data.test), 64, None)
    ours, as_given = rank_metrics(ranks), realistic_metrics(evaluator)
    for batches in evaluator.ranks.values():
        batches[:] = [np.concatenate(batches).astype(np.float64)]
    widened = realistic_metrics(evaluator)
    theirs = np.stack([evaluator.ranks[side, "realistic"][0] for side in ("tail", "head")], axis=1).ravel()
    tied = sum(
        np.sum(evaluator.ranks[side, "optimistic"][0] < evaluator.ranks[side, "pessimistic"][0])
        for side in ("tail", "head")
    )
    print(f"{name}: {np.sum(ranks == theirs):,} of {len(ranks):,} ranks are equal; {tied:,} have ties")
    for metric, value in ours.items():
        print(
            f"  {metric:<10} {value:14.8f}; PyKEEN differs by {abs(widened[metric] - value):.0e} "
            f"averaging in float64, by {abs(as_given[metric] - value):.0e} in its own float32"
        )
    return all(abs(widened[metric] - value) <= TOLERANCE for metric, value in ours.items())


def require_same_scores(data: Data, ours: Scorer, theirs: Any) -> None:
    sample = data.test[:4]
    scores = ours.for_candidates(data.entities)(Queries.of(sample)[0])
    for row, side in enumerate(("tail", "head")):
        np.testing.assert_allclose(theirs.predict(torch.from_numpy(sample), side), scores[row::2], atol=1e-4)


def sweep(data: Data, model: Any) -> tuple[float, int, int | None]:
    """Return PyKEEN's best triples a second, with their batch and slice size. Set-up is not counted."""
    from pykeen.evaluation.evaluator import evaluate, tqdm

    trials, facts = [], torch.from_numpy(data.facts)
    for slice_size in SLICE_SIZES:
        rate = 10.0
        for batch in BATCH_SIZES:
            # A slow batch is also one that fills the memory.
            if batch > 1 and batch > min(len(data.test), rate * LONGEST_BATCH_SECONDS):
                break
            triples = torch.from_numpy(data.test[: batch * max(1, round(rate * TRIAL_SECONDS / batch))])
            started = time.perf_counter()
            evaluate(
                evaluator=pykeen_evaluator(),
                model=model,
                mapped_triples=triples,
                batch_size=batch,
                slice_size=slice_size or model.num_entities,
                all_pos_triples=facts,
                targets=("head", "tail"),
                progress_bar=tqdm(disable=True),
                restrict_entities_to=None,
                mode=None,
            )
            rate = len(triples) / (time.perf_counter() - started)
            trials.append((rate, batch, slice_size))
    return max(trials, key=lambda trial: trial[0])


def compare_speed(data: Data, contest: Contest) -> None:
    """Time both evaluators, including the building of the filter and the metrics."""
    for model in contest.theirs.values():
        require_same_scores(data, contest.ours, model)
    started = time.perf_counter()
    rank_metrics(data.ranks(contest.ours))
    ours = 2 * len(data.test) / (time.perf_counter() - started)
    print(f"{contest.name}: {ours:,.0f} queries a second; the target is {contest.target} times PyKEEN's")
    for name, model in contest.theirs.items():
        rate, batch, slice_size = sweep(data, model)
        triples = min(len(data.test), batch * max(1, round(rate * PYKEEN_SECONDS / batch)))
        started = time.perf_counter()
        pykeen_evaluation(data, model, triples, batch, slice_size)
        theirs = 2 * triples / (time.perf_counter() - started)
        print(
            f"  {ours / theirs:.1f} times PyKEEN's {name}: {theirs:,.0f} a second "
            f"over {2 * triples:,} queries, batch {batch}, slice {slice_size} ({2 * rate:,.0f} in the sweep)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triples", type=int, metavar="N", help="only N test triples, for a quick trial")
    arguments = parser.parse_args()
    if arguments.triples is not None and arguments.triples < 1:
        parser.error("--triples must be at least 1")
    if not find_spec("pykeen"):
        sys.exit("PyKEEN is not installed. Run: pip install -c constraints.txt -e '.[benchmarks]'")
    data = Data.read(data_folder() / "wn18rr", arguments.triples)
    print(
        f"{2 * len(data.test):,} queries, {len(data.entities):,} candidates, {WIDTH} numbers a vector, "
        f"{torch.get_num_threads()} threads, PyKEEN {version('pykeen')}"
    )
    # It warns at each evaluation on a CPU.
    logging.getLogger("torch_max_mem").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        # Importing PyKEEN makes folders there.
        os.environ.setdefault("PYSTOW_HOME", folder)
        models = list(contests(data))
        scorers = {contest.name: contest.ours for contest in models}
        scorers["frequency"] = FrequencyScorer(data.graph, data.graph.triples)
        print("\nGiven the same scores")
        agreed = [metrics_agree(data, name, scorer) for name, scorer in scorers.items()]
        print("\nGiven the same vectors")
        for contest in models:
            compare_speed(data, contest)
    if not all(agreed):
        sys.exit(f"Some metric differs from PyKEEN's by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
