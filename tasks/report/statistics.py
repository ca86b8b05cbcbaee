"""The report's description of the run: its sizes, loss curves, audit, sources and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kgmodels.data.parquet import read_table
from kgmodels.jobs.train import CURVES
from tasks.core.step import Manifest, Output
from tasks.core.workspace import read_json
from tasks.report.glossary import FINDINGS
from tasks.runs.records import step_label
from tasks.split.step import LEAKS

CHART_WIDTH, CHART_HEIGHT = 240, 100
SPLIT_NAMES = {"train": "training", "valid": "validation", "test": "test", "context": "context"}


@dataclass(frozen=True)
class RunStep:
    """A finished step of the run, with its model and seed."""

    output: Output
    model: str | None
    seed: int | None

    @property
    def manifest(self) -> Manifest:
        return self.output.manifest

    @property
    def label(self) -> str:
        return step_label(self.manifest.stage, self.manifest.name, self.model, self.seed)


def of_stage(steps: Sequence[RunStep], stage: str) -> list[RunStep]:
    """Return the steps of one stage."""
    return [step for step in steps if step.manifest.stage == stage]


def sections(steps: Sequence[RunStep]) -> dict[str, Any]:
    """Return the template's variables that describe the run."""
    split = next(iter(of_stage(steps, "split")), None)
    trainings = of_stage(steps, "train")
    return {
        "files": [
            file
            for step in of_stage(steps, "fetch")
            for file in step.manifest.facts.get("files") or step.manifest.settings.get("files", ())
        ],
        "sizes": _sizes(steps, split) if split else {},
        "split_names": SPLIT_NAMES,
        "charts": [chart for step in trainings for chart in _charts(step)],
        "audit": _audit(split) if split else [],
        "settings": {
            step.model: read_json(step.output.path / "model.json")["settings"] for step in trainings
        },
    }


def _sizes(steps: Sequence[RunStep], split: RunStep) -> dict[str, int]:
    sizes = {name: split.manifest.rows[name] for name in ("entities", "relations")}
    triples = split.manifest.facts["triples"]
    sizes |= {f"{word} triples": triples[name] for name, word in SPLIT_NAMES.items() if name in triples}
    for stage, table in (("parse", "documents"), ("link", "mentions")):
        for step in steps:
            if step.manifest.stage == step.manifest.name == stage:
                sizes[table] = step.manifest.rows[table]
    return sizes


def _charts(training: RunStep) -> Iterator[dict[str, Any]]:
    """Yield a loss chart for the model, or one for each component, in the chart's own coordinates."""
    file = training.output.path / CURVES
    curves = read_json(file) if file.is_file() else {}
    for component in (name.removesuffix("train_loss") for name in curves if name.endswith("train_loss")):
        lines = {kind: curves.get(f"{component}{kind}_loss", []) for kind in ("train", "valid")}
        steps, losses = zip(*lines["train"], *lines["valid"], strict=True)
        last, low, high = max(steps), min(losses), max(losses)
        across, down = CHART_WIDTH / max(1, last), CHART_HEIGHT / (high - low or 1)
        yield {
            "title": f"{training.label.removeprefix('train ')} {component.rstrip('_')}",
            "steps": last,
            "low": low,
            "high": high,
            "lines": {
                kind: " ".join(f"{step * across:.1f},{(high - loss) * down:.1f}" for step, loss in points)
                for kind, points in lines.items()
            },
        }


def _audit(split: RunStep) -> list[dict[str, Any]]:
    """Return each finding with its counts by split: the totals, then leaks, then the commonest."""
    findings: dict[str, dict[str, Any]] = {}
    for row in read_table(split.output.path / "audit").to_pylist():
        name = row["finding"]
        finding = findings.setdefault(name, {"name": name, "counts": {}, "example": ""})
        finding["counts"][row["split"]] = row["count"]
        finding["example"] = finding["example"] or row["example"] or ""
    for name, finding in findings.items():
        finding["meaning"] = FINDINGS.get(name, "")
        finding["total"] = sum(finding["counts"].values())
        finding["is_size"] = name in ("triples", "documents")
        finding["is_leak"] = name in LEAKS and finding["total"] > 0
    return sorted(
        findings.values(),
        key=lambda one: (not one["is_size"], not one["is_leak"], -one["total"], one["name"]),
    )
