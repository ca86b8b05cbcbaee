"""The report's scores: by task, by relation, and as gains over the controls."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tasks.core.database import Database
from tasks.report import glossary
from tasks.report.glossary import Term, term
from tasks.report.statistics import RunStep, of_stage
from tasks.runs.results import collect_results, result_notes

MAX_RELATIONS = 500


def sections(steps: Sequence[RunStep], database: Database, gains: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the template's variables for the results, the gains and the terms that those use."""
    evaluations = [step for step in steps if "result" in step.manifest.facts]
    titles = glossary.TASKS | {step.manifest.name: _task_term(step) for step in evaluations}
    tasks, tables = _tasks(evaluations), _gain_tables(gains)
    rows = [row for task in tasks.values() for row in task]
    metrics = [row["metric"] for row in rows] + [name for row in rows for name, _ in row["details"]]
    metrics += [row["slice"] for table in tables.values() for row in table["rows"].values() if row["slice"]]
    kinds = {step.model: step.manifest.name for step in of_stage(steps, "train")}
    models = {row["model"]: glossary.MODELS.get(kinds.get(row["model"], row["model"]), "") for row in rows}
    terms = {
        "Metrics": metrics,
        "Baselines": [row["baseline_name"] for row in rows if row["baseline_name"]],
        "Models": [Term(*model) for model in models.items()],
    }
    return {
        "split": next((step.manifest.settings.get("split", "test") for step in reversed(evaluations)), None),
        "titles": titles,
        "tasks": tasks,
        "warned": sum(bool(row["notes"]) for row in rows),
        "gains": tables,
        "by_relation": _by_relation(evaluations, database),
        "max_relations": MAX_RELATIONS,
        "terms": {
            group: sorted({one for one in found if one.meaning}, key=lambda one: one.name.lower())
            for group, found in terms.items()
        },
    }


def _task_term(evaluation: RunStep) -> Term:
    """Return a task's title and explanation. A probe may have a name of the user's own."""
    name = evaluation.manifest.name
    task = evaluation.manifest.settings.get("task", name)
    found = term(glossary.TASKS, task)
    return found if name == task else found._replace(name=f"{found.name}: {name}")


def _task_order(task: str) -> tuple[int, str]:
    known = list(glossary.TASKS)
    return known.index(task) if task in known else len(known), task


def _tasks(evaluations: Sequence[RunStep]) -> dict[str, list[dict[str, Any]]]:
    """Return each task's results, the best model first."""
    found = (
        (str(one.model), one.manifest.name, one.seed, one.manifest.facts["result"]) for one in evaluations
    )
    tasks = defaultdict(list)
    for model, results in collect_results(found).items():
        for task, result in results.items():
            main, metrics = result["main"], result["metrics"]
            tasks[task].append(
                {
                    "model": model,
                    "metric": term(glossary.METRICS, main),
                    "value": metrics[main],
                    "low": metrics[f"{main}_low"],
                    "high": metrics[f"{main}_high"],
                    "baseline": metrics[f"baseline_{main}"],
                    "baseline_name": result["baseline"] and term(glossary.BASELINES, result["baseline"]),
                    "queries": metrics["queries"],
                    "notes": result_notes(result),
                    "details": list(_details(main, metrics)),
                }
            )
    return {
        task: sorted(tasks[task], key=lambda row: -(row["value"] or 0))
        for task in sorted(tasks, key=_task_order)
    }


def _details(main: str, metrics: dict[str, Any]) -> Iterator[tuple[Term, float]]:
    """Yield the further metrics that are shown under the main one."""
    names = {name: name for name in glossary.DETAILS if name != main} | {f"{main}_std": "std"}
    if "held_out_queries" in metrics:
        names |= {f"{name}_{main}": name for name in ("seen", "held_out")}
    for key, name in names.items():
        if metrics.get(key) is not None:
            yield glossary.METRICS[name], metrics[key]


def _gain_tables(gains: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return a table for each control: its `models`, and `rows` of their gains by task and slice."""
    tables: dict[str, dict[str, Any]] = {}
    for gain in gains:
        table = tables.setdefault(gain["control"], {"models": {}, "rows": {}})
        table["models"][gain["model"]] = None
        row = {
            "task": gain["task"],
            "slice": None if gain["slice"] == "all" else term(glossary.SLICES, gain["slice"]),
            "metric": term(glossary.METRICS, gain["metric"]),
            "queries": gain["queries"],
            "cells": {},
        }
        table["rows"].setdefault((gain["task"], gain["slice"], gain["queries"]), row)["cells"][
            gain["model"]
        ] = gain
    return tables


def _by_relation(evaluations: Sequence[RunStep], database: Database) -> dict[str, dict[str, Any]]:
    """Return a table for each task, with a row for each of the commonest relations. Seeds are averaged."""
    tasks: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for step in evaluations:
        table = next((name for name in ("slices", "ranks") if step.manifest.rows.get(name)), None)
        if not table:
            continue
        database.view(table, step.output.path / table)
        for found in database.rows(f"report/relation_{table}", limit=MAX_RELATIONS):
            row = tasks[step.manifest.name].setdefault(found["id"], found | {"scores": defaultdict(list)})
            row["scores"][step.model].append(found["value"])
    return {
        task: {
            "models": list(dict.fromkeys(model for row in tasks[task].values() for model in row["scores"])),
            "rows": [
                row | {"scores": {model: statistics.mean(seeds) for model, seeds in row["scores"].items()}}
                for row in tasks[task].values()
            ],
        }
        for task in sorted(tasks, key=_task_order)
    }
