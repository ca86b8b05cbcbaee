"""Link prediction: the common protocol, the reranking of a shortlist, and ConMask's target filtering."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kgmodels.jobs.rank import RankingJob
from kgmodels.scoring.ranking import LinkQueries
from tasks.core.job_runner import run_job
from tasks.core.progress import progress
from tasks.evaluate.context import Trial
from tasks.evaluate.summary import no_ranks, summarise_ranks


def _asked(trial: Trial) -> LinkQueries:
    held = trial.held
    return LinkQueries.of(held.triples, held.candidates(held.split), held.facts)


def _baselines(trial: Trial, asked: LinkQueries) -> dict[str, np.ndarray]:
    return {name: 1 / asked.ranks(scorer) for name, scorer in trial.baselines().items()}


def _summarise(
    trial: Trial,
    asked: LinkQueries,
    ranks: np.ndarray,
    baselines: Mapping[str, np.ndarray],
    **more: float | None,
) -> dict[str, Any]:
    queries, seen = asked.queries, trial.held.seen
    triples = queries.answered(asked.answers)
    open_world = (queries.given >= seen) & (asked.answers < seen)
    slices = {
        "side": {"head": queries.asks_head, "tail": ~queries.asks_head},
        "entities": trial.by_novelty(triples) | {"open_world": open_world},
    }
    found = summarise_ranks(
        trial, triples, np.where(queries.asks_head, "head", "tail"), ranks, baselines, slices
    )
    found["metrics"] |= more
    return found


def predict_links(trial: Trial) -> dict[str, Any]:
    asked = _asked(trial)
    if not len(asked.answers):
        return no_ranks(trial)
    if (build := trial.build).resources.devices > 1:
        job = RankingJob(str(build.inputs["model"].path))
        job.write(
            build.scratch, trial.graph_for("model"), trial.held.triples, asked.candidates, trial.held.facts
        )
        run_job(build, job, "ranking")
        ranks, parts = job.read(build.scratch)
    else:
        with progress("ranking", len(asked.answers), "queries") as advance:
            ranks, parts = asked.ranks_with_parts(trial.scorer(), advance)
    alone = {f"{part}_mrr": float(np.mean(1 / found)) for part, found in parts.items()}
    return _summarise(
        trial, asked, ranks, _baselines(trial, asked), candidates=len(asked.candidates), **alone
    )


def rerank_links(trial: Trial) -> dict[str, Any]:
    asked = _asked(trial)
    if not len(asked.answers):
        return no_ranks(trial)
    length = min(trial.settings.shortlist, len(asked.candidates))
    with progress("reranking", len(asked.answers), "queries") as advance:
        ranks, before, listed = asked.reranked(trial.scorer("shortlist"), trial.scorer(), length, advance)
    shortlist = {
        "shortlist": length,
        "shortlist_recall": float(listed.mean()),
        "shortlist_mrr": float(np.mean(1 / before)),
    }
    return _summarise(
        trial, asked, ranks, _baselines(trial, asked), candidates=len(asked.candidates), **shortlist
    )


def predict_among_targets(trial: Trial) -> dict[str, Any]:
    """As in ConMask's paper, the answer is always an entity of the training graph."""
    every = _asked(trial)
    rows = every.answers < trial.held.seen
    if not rows.all():
        example = trial.spelt(every.queries.answered(every.answers)[~rows][:1]).values()
        reason = "query whose answer is in no training triple"
        trial.build.drops.add(reason, " | ".join(part[0].as_py() for part in example), int((~rows).sum()))
    if not rows.any():
        return no_ranks(trial, f"no {trial.held.split} triple has an entity of the training graph")
    asked = LinkQueries(every.queries.take(rows), every.answers[rows], every.candidates, every.known)
    training = trial.held.true["train"]
    with progress("ranking", len(asked.answers), "queries") as advance:
        ranks, rivals = asked.ranks_among_targets(trial.scorer(), training, advance)

    is_found = np.isfinite(ranks)
    places = rivals.astype(np.int64) + 1
    harmonic = np.cumsum(1 / np.arange(1, places.max() + 1))
    baselines = {
        "frequency": 1 / asked.ranks_among_targets(trial.baselines()["frequency"], training)[0],
        "random": is_found * harmonic[places - 1] / places,
    }
    found_mrr = float(np.mean(1 / ranks[is_found])) if is_found.any() else None
    return _summarise(trial, asked, ranks, baselines, misses=int((~is_found).sum()), found_mrr=found_mrr)
