"""The report's numbers: results, loss curves, the audit and the drops."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kgmodels.data.parquet import read_table
from kgmodels.jobs.train import CURVES
from tasks.core.database import Database
from tasks.core.step import Manifest, Output
from tasks.core.workspace import read_json
from tasks.runs.records import step_label
from tasks.runs.results import caveat, collect_results
from tasks.split.step import LEAKS

MAX_RELATIONS = 500
CHART_WIDTH, CHART_HEIGHT = 240, 100
ASIDES = {
    "text_mrr": "text alone",
    "rules_mrr": "rules alone",
    "embedding_mrr": "embedding alone",
    "shortlist_mrr": "shortlist alone",
    "shortlist_recall": "shortlist's recall",
    "lookup_mrr": "lookup",
    "lookup_auc": "lookup",
    "hits_at_1": "hits@1",
    "hits_at_10": "hits@10",
    "strict_hits_at_10": "strict rule",
    "trex_precision_at_1": "T-REx",
    "google_re_precision_at_1": "Google-RE",
    "unhelpful_names_precision_at_1": "unhelpful names",
    "macro_f1": "macro-F1",
    "exact_match": "exact match",
    "f1_without_ranking": "without ranking",
    "spearman": "Spearman",
    "calibration_error": "calibration error",
}


@dataclass(frozen=True)
class Done:
    output: Output
    model: str | None
    seed: int | None

    @property
    def manifest(self) -> Manifest:
        return self.output.manifest

    @property
    def label(self) -> str:
        return step_label(self.manifest.stage, self.manifest.name, self.model, self.seed)


def of_stage(done: Sequence[Done], stage: str) -> list[Done]:
    return [step for step in done if step.manifest.stage == stage]


def sections(done: Sequence[Done], database: Database) -> dict[str, Any]:
    split = next(iter(of_stage(done, "split")), None)
    evaluations = [step for step in done if "result" in step.manifest.facts]
    trainings = of_stage(done, "train")
    return {
        "files": [
            file
            for step in of_stage(done, "fetch")
            for file in step.manifest.facts.get("files") or step.manifest.settings.get("files", ())
        ],
        "sizes": _sizes(done, split) if split else {},
        "held_out": next(
            (step.manifest.settings.get("split", "test") for step in reversed(evaluations)), None
        ),
        "tasks": _tasks(evaluations),
        "by_relation": _by_relation(evaluations, database),
        "charts": [chart for step in trainings for chart in _charts(step)],
        "audit": _audit(split) if split else {},
        "splits": ("train", "valid", "test"),
        "leaks": LEAKS,
        "most_relations": MAX_RELATIONS,
        "drops": _drops(done),
        "settings": {
            step.model: read_json(step.output.path / "model.json")["settings"] for step in trainings
        },
    }


def gain_tables(gains: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """For each control: the models, and their gains by task and slice."""
    tables: dict[str, dict[str, Any]] = {}
    for found in gains:
        table = tables.setdefault(found["control"], {"models": {}, "rows": {}})
        table["models"][found["model"]] = None
        table["rows"].setdefault((found["task"], found["slice"], found["metric"], found["queries"]), {})[
            found["model"]
        ] = found
    return tables


def _sizes(done: Sequence[Done], split: Done) -> dict[str, int]:
    sizes = {name: split.manifest.rows[name] for name in ("entities", "relations")}
    sizes |= {f"{name} triples": count for name, count in split.manifest.facts["triples"].items()}
    for stage, table in (("parse", "documents"), ("link", "mentions")):
        for step in done:
            if step.manifest.stage == step.manifest.name == stage:
                sizes[table] = step.manifest.rows[table]
    return sizes


def _tasks(evaluations: Sequence[Done]) -> dict[str, list[dict[str, Any]]]:
    """Each task's models, the best first."""
    found = (
        (str(one.model), one.manifest.name, one.seed, one.manifest.facts["result"]) for one in evaluations
    )
    tasks = defaultdict(list)
    for model, results in collect_results(found).items():
        for task, result in results.items():
            main, metrics = result["main"], result["metrics"]
            asides = {key: word for key, word in ASIDES.items() if key != main} | {
                f"{main}_std": "deviation over seeds"
            }
            if "held_out_queries" in metrics:
                asides |= {f"seen_{main}": "seen facts", f"held_out_{main}": "held-out facts"}
            tasks[task].append(
                {"model": model, "main": main, "value": metrics[main], "queries": metrics["queries"]}
                | {end: metrics[f"{main}_{end}"] for end in ("low", "high")}
                | {"baseline": metrics[f"baseline_{main}"], "baseline_name": result["baseline"]}
                | {"note": result["reason"] or caveat(main, metrics)}
                | {
                    "asides": {
                        word: metrics[key] for key, word in asides.items() if metrics.get(key) is not None
                    }
                }
            )
    order = sorted(tasks, key=lambda task: (not task.startswith("link_"), task))
    return {task: sorted(tasks[task], key=lambda row: -(row["value"] or 0)) for task in order}


def _by_relation(evaluations: Sequence[Done], database: Database) -> dict[str, dict[str, Any]]:
    """For each task its columns, and a row for each of the commonest relations. Seeds are averaged."""
    tasks: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for step in evaluations:
        table = next((name for name in ("slices", "ranks") if step.manifest.rows.get(name)), None)
        if not table:
            continue
        database.view(table, step.output.path / table)
        for found in database.rows(f"report/relation_{table}", limit=MAX_RELATIONS):
            row = tasks[step.manifest.name].setdefault(found["id"], found | {"values": defaultdict(list)})
            row["values"][step.model].append(found["value"])
    return {
        task: {
            "models": list(dict.fromkeys(model for row in rows.values() for model in row["values"])),
            "rows": [
                row | {"values": {model: statistics.mean(seeds) for model, seeds in row["values"].items()}}
                for row in rows.values()
            ],
        }
        for task, rows in sorted(tasks.items(), key=lambda item: (not item[0].startswith("link_"), item[0]))
    }


def _charts(training: Done) -> Iterator[dict[str, Any]]:
    """One for the model, or for each of its parts. Points are in the chart's own coordinates."""
    file = training.output.path / CURVES
    curves = read_json(file) if file.is_file() else {}
    for part in (name.removesuffix("train_loss") for name in curves if name.endswith("train_loss")):
        lines = {kind: curves.get(f"{part}{kind}_loss", []) for kind in ("train", "valid")}
        steps, losses = zip(*lines["train"], *lines["valid"], strict=True)
        last, low, high = max(steps), min(losses), max(losses)
        across, down = CHART_WIDTH / max(1, last), CHART_HEIGHT / (high - low or 1)
        yield {
            "title": f"{training.label.removeprefix('train ')} {part.rstrip('_')}",
            "steps": last,
            "low": low,
            "high": high,
            "lines": {
                kind: " ".join(f"{step * across:.1f},{(high - loss) * down:.1f}" for step, loss in points)
                for kind, points in lines.items()
            },
        }


def _audit(split: Done) -> dict[str, dict[str, Any]]:
    findings: dict[str, dict[str, Any]] = {}
    for row in read_table(split.output.path / "audit").to_pylist():
        finding = findings.setdefault(row["finding"], {"counts": {}, "example": ""})
        finding["counts"][row["split"]] = row["count"]
        finding["example"] = finding["example"] or row["example"] or ""
    return dict(sorted(findings.items(), key=lambda item: (item[0] not in ("triples", "documents"), item[0])))


def _drops(done: Sequence[Done]) -> list[dict[str, Any]]:
    """Those of an output that several models share are listed once."""
    steps = {step.manifest.key: step for step in reversed(done)}
    return [{"step": step.label} | row for step in reversed(steps.values()) for row in step.manifest.drops]
