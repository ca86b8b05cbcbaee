"""Runs one model on one probe, and summarises its answers so that two models can be compared in pairs."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgmodels.data.parquet import read_table
from kgmodels.jobs.probe import OUTPUTS, ProbeJob
from kgmodels.scoring.metrics import bootstrap
from tasks.core.job_runner import run_job
from tasks.core.step import StepContext
from tasks.core.tables import write_table
from tasks.evaluate.results import result
from tasks.probes.intervals import interval
from tasks.probes.settings import Probe

Metric = Callable[[np.ndarray], float]
"""A metric of the queries at these indices, which may repeat."""
ALL = "all"
EXPOSURES = ("seen", "held_out", "unseen")
ANSWERS = pa.schema(
    dict.fromkeys(["query", "relation", "answer", "predicted", "exposure"], pa.string())
    | {"credit": pa.float64(), "rank": pa.float64(), "repeat": pa.int64()}
)


def seeded_uniform(seed: int, *parts: str) -> float:
    """Return a number in [0, 1) that depends only on the seed and the parts."""
    return int.from_bytes(hashlib.sha256("\x1f".join([str(seed), *parts]).encode()).digest()[:6]) / (1 << 48)


@dataclass(frozen=True)
class ProbeContext:
    """The data and settings for running one model on one probe."""

    step: StepContext
    probe: Probe
    files: Sequence[Path]
    split: str
    seed: int

    def run_model(self, tables: Mapping[str, pa.Table], classes: int = 0) -> dict[str, np.ndarray]:
        """Run the probe's job on these tables in a child process, and return its arrays."""
        step, probe = self.step, self.probe
        for name, table in tables.items():
            pq.write_table(table, step.scratch / f"{name}.parquet")
        model, every = str(step.inputs["model"].path), step.resources.checkpoint_seconds
        run_job(
            step, ProbeJob(probe.task, model, asdict(probe.settings), self.seed, classes, every), probe.name
        )
        with np.load(step.scratch / OUTPUTS, allow_pickle=False) as saved:
            outputs = dict(saved)
        if any(np.isnan(array).any() for array in outputs.values()):
            raise ValueError("A score is NaN, so the model cannot be evaluated.")
        return outputs

    def exposure(self) -> dict[tuple[str, str, str], str]:
        """Return each fact's contamination slice, by (relation, subject, object), if the run has any."""
        if "exposure" not in self.step.inputs:
            return {}
        facts = read_table(self.step.inputs["exposure"].path / "exposure").to_pylist()
        return {(fact["relation"], fact["subject"], fact["object"]): fact["exposure"] for fact in facts}

    def write_answers(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Write the table `probe_answers`."""
        write_table(self.step.out / "probe_answers", pa.Table.from_pylist(rows, ANSWERS))

    def summarise(
        self,
        queries: int,
        repeats: Sequence[Mapping[str, Metric]],
        baselines: Mapping[str, Metric],
        slices: Mapping[str, np.ndarray] | None = None,
    ) -> dict[str, Any]:
        """Write the table `resamples`, and return the probe's result.

        Each repeat has the same metrics, the main one first. A slice is a mask over the queries.
        """
        everything, main = np.arange(queries), next(iter(repeats[0]))
        values = {name: [metrics[name](everything) for metrics in repeats] for name in repeats[0]}
        scores: dict[str, float | None] = {name: float(np.mean(found)) for name, found in values.items()}
        scores["queries"] = queries
        if len(repeats) > 1:
            scores |= {f"{main}_std": float(np.std(values[main], ddof=1)), "repeats": len(repeats)}
        trivial = {name: metric(everything) for name, metric in baselines.items()}
        strongest = baselines[max(trivial, key=lambda name: trivial[name])]
        mains = [metrics[main] for metrics in repeats]
        rows = [self._resampled(ALL, mains, everything)]
        for name, mask in (slices or {}).items():
            scores[f"{name}_queries"] = len(chosen := np.flatnonzero(mask))
            if len(chosen):
                rows.append(self._resampled(name, mains, chosen))
                scores[f"{name}_{main}"] = float(np.mean(rows[-1]["repeats"]))
                scores[f"{name}_baseline_{main}"] = strongest(chosen)
        write_table(self.step.out / "resamples", pa.Table.from_pylist(rows))
        return result(main, scores, interval(rows[0]["repeats"], rows[0]["draws"]), trivial)

    def _resampled(self, name: str, repeats: Sequence[Metric], chosen: np.ndarray) -> dict[str, Any]:
        """Bootstrap one slice. Every model gets the same samples, so two models' draws are paired."""
        draws = bootstrap(
            lambda sample: float(np.mean([metric(chosen[sample]) for metric in repeats])),
            len(chosen),
            self.seed,
        )
        return {
            "slice": name,
            "queries": len(chosen),
            "repeats": [metric(chosen) for metric in repeats],
            "draws": draws,
        }


def contamination_slices(found: Sequence[str | None]) -> dict[str, np.ndarray]:
    """Return a mask over the queries for each contamination slice."""
    return {name: np.array(found) == name for name in EXPOSURES} if any(found) else {}


def mean_of(query_scores: np.ndarray) -> Metric:
    """Return the metric that averages the queries' scores."""
    return lambda rows: float(query_scores[rows].mean())


def mean_over_groups(query_scores: np.ndarray, groups: np.ndarray) -> Metric:
    """Return the metric that macro-averages the queries' scores over their groups."""

    def metric(rows: np.ndarray) -> float:
        sizes = np.bincount(groups[rows])
        return float(np.mean(np.bincount(groups[rows], query_scores[rows])[sizes > 0] / sizes[sizes > 0]))

    return metric
