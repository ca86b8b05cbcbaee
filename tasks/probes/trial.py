"""One model on one probe: running its job, and summing up its answers so that two models can be paired."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgmodels.metrics import RESAMPLES
from kgmodels.probes.jobs import OUTPUTS, ProbeJob
from tasks.evaluate.common import result
from tasks.jobs import run_job
from tasks.probes.settings import Probe
from tasks.stage import Build
from tasks.tables import write_table

Metric = Callable[[np.ndarray], float]
"""Of the queries with these numbers, which may repeat."""
ALL = "all"
ANSWERS = pa.schema(
    dict.fromkeys(["query", "relation", "answer", "predicted"], pa.string())
    | {"credit": pa.float64(), "rank": pa.float64(), "seen": pa.bool_(), "repeat": pa.int64()}
)


def drawn(seed: int, *parts: str) -> float:
    """In [0, 1), from the seed and the parts alone."""
    return int.from_bytes(hashlib.sha256("\x1f".join([str(seed), *parts]).encode()).digest()[:6]) / (1 << 48)


@dataclass(frozen=True)
class Trial:
    build: Build
    probe: Probe
    files: Sequence[Path]
    split: str
    seed: int

    def ask(self, tables: Mapping[str, pa.Table], classes: int = 0) -> dict[str, np.ndarray]:
        build, probe = self.build, self.probe
        for name, table in tables.items():
            pq.write_table(table, build.scratch / f"{name}.parquet")
        model, every = str(build.inputs["model"].path), build.resources.checkpoint_seconds
        run_job(
            build, ProbeJob(probe.task, model, asdict(probe.settings), self.seed, classes, every), probe.name
        )
        with np.load(build.scratch / OUTPUTS, allow_pickle=False) as saved:
            outputs = dict(saved)
        build.drops.add("text cut at max_length", "", int(outputs.get("cut", 0)))
        if any(np.isnan(array).any() for array in outputs.values()):
            raise ValueError("A score is NaN, so the model cannot be judged.")
        return outputs

    def write_answers(self, rows: Sequence[Mapping[str, Any]]) -> None:
        write_table(self.build.out / "probe_answers", pa.Table.from_pylist(rows, ANSWERS))

    def summarise(
        self,
        queries: int,
        repeats: Sequence[Mapping[str, Metric]],
        baselines: Mapping[str, Metric],
        slices: Mapping[str, np.ndarray] | None = None,
    ) -> dict[str, Any]:
        """Each repeat has the same metrics, the main one first. A slice is a mask over the queries."""
        everything, main = np.arange(queries), next(iter(repeats[0]))
        values = {name: [metrics[name](everything) for metrics in repeats] for name in repeats[0]}
        figures: dict[str, float | None] = {name: float(np.mean(found)) for name, found in values.items()}
        figures["queries"] = queries
        if len(repeats) > 1:
            figures |= {f"{main}_std": float(np.std(values[main], ddof=1)), "repeats": len(repeats)}
        trivial = {name: metric(everything) for name, metric in baselines.items()}
        strongest, mains, rows = (
            baselines[max(trivial, key=lambda name: trivial[name])],
            [one[main] for one in repeats],
            [],
        )
        for name, chosen in {
            ALL: everything,
            **{name: np.flatnonzero(mask) for name, mask in (slices or {}).items()},
        }.items():
            if name != ALL:
                figures[f"{name}_queries"] = len(chosen)
            if len(chosen):
                value = float(np.mean([metric(chosen) for metric in mains]))
                rows.append(
                    {
                        "slice": name,
                        "queries": len(chosen),
                        "value": value,
                        "draws": self._draws(mains, chosen),
                    }
                )
                if name != ALL:
                    figures |= {f"{name}_{main}": value, f"{name}_baseline_{main}": strongest(chosen)}
        write_table(self.build.out / "resamples", pa.Table.from_pylist(rows))
        low, high = np.percentile(np.array(rows[0]["draws"]), [2.5, 97.5]).tolist()
        return result(main, figures, (low, high), trivial)

    def _draws(self, repeats: Sequence[Metric], chosen: np.ndarray) -> list[float]:
        """Queries and repeats are both resampled, and alike for every model: two models' draws are paired."""
        rng, draws = np.random.default_rng(self.seed), []
        for _ in range(RESAMPLES):
            rows = chosen[rng.integers(len(chosen), size=len(chosen))]
            draws.append(
                float(np.mean([repeats[one](rows) for one in rng.integers(len(repeats), size=len(repeats))]))
            )
        return draws


def mean_of(credit: np.ndarray) -> Metric:
    return lambda rows: float(credit[rows].mean())


def mean_over_groups(credit: np.ndarray, groups: np.ndarray) -> Metric:
    """Each group that has a query counts alike."""

    def metric(rows: np.ndarray) -> float:
        sizes = np.bincount(groups[rows])
        return float(np.mean(np.bincount(groups[rows], credit[rows])[sizes > 0] / sizes[sizes > 0]))

    return metric
