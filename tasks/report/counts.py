"""The report's counts: the input that was skipped, apart from what later steps left out."""

from collections.abc import Sequence
from typing import Any

from tasks.probes.records import SKIPPED_INPUT
from tasks.report.glossary import TASKS, term
from tasks.report.statistics import RunStep

READING_STAGES = {
    "fetch": "Reading the files",
    "parse": "Reading the documents",
    "graph": "Reading the graph",
    "split": "Splitting the data",
}


def sections(steps: Sequence[RunStep]) -> dict[str, Any]:
    """Return the template's variables: `skipped` and `other_counts` by step, and `truncated` by model."""
    skipped: dict[str, list[dict[str, Any]]] = {}
    others: dict[str, list[dict[str, Any]]] = {}
    # Models may share a step, and each seed repeats an evaluation's counts.
    listed: set[tuple[Any, ...]] = set()
    for step in steps:
        manifest = step.manifest
        for row in manifest.drops:
            is_skipped = _is_skipped_input(manifest.stage, row["reason"])
            title = _skipped_title(step) if is_skipped else _title(step)
            identities = {(manifest.key, row["reason"]), (title, *row.values())}
            if listed.isdisjoint(identities):
                (skipped if is_skipped else others).setdefault(title, []).append(row)
            listed |= identities
    for rows in (*skipped.values(), *others.values()):
        rows.sort(key=lambda row: -row["count"])
    return {"skipped": skipped, "other_counts": others, "truncated": _truncated(steps)}


def _is_skipped_input(stage: str, reason: str) -> bool:
    """Return whether a count is of input that was left out. A reader marks any other with "(kept …)"."""
    return reason in SKIPPED_INPUT or (stage in READING_STAGES and "(kept" not in reason)


def _skipped_title(step: RunStep) -> str:
    return READING_STAGES.get(step.manifest.stage) or f"Reading the probe {step.manifest.name}"


def _title(step: RunStep) -> str:
    stage = step.manifest.stage
    titles = READING_STAGES | {
        "link": "Linking the documents",
        "examples": f"Making examples for {step.model}",
        "extract": f"Extracting facts with {step.model}",
        "evaluate": f"Evaluating {step.model}: {term(TASKS, step.manifest.name).name}",
    }
    return titles.get(stage, step.label)


def _truncated(steps: Sequence[RunStep]) -> dict[str, int]:
    """Return how many texts were truncated for each model. All its graph tasks read the same texts."""
    counts = {}
    for step in steps:
        if count := step.manifest.facts.get("result", {}).get("metrics", {}).get("truncated_texts"):
            is_probe = "task" in step.manifest.settings
            counts[f"{step.model} on {step.manifest.name}" if is_probe else str(step.model)] = count
    return counts
