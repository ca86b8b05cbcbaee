"""Chooses the run that a command reads when the user names none."""

import logging
from collections.abc import Callable, Sequence

from tasks.core.workspace import Workspace
from tasks.runs.records import RunRecord, find_run, list_runs

STATES = {"running": "is still running", "failed": "failed", "killed": "was killed"}

log = logging.getLogger("kgloom")


def newest_run_with(
    records: Sequence[RunRecord], needed: str, has: Callable[[RunRecord], bool]
) -> RunRecord | None:
    """Return the newest finished run that has what a command needs, else the newest unfinished one that has.

    A warning says when that is not the newest run, or is unfinished.

    Args:
        records: The workspace's runs, newest first.
        needed: What `has` looks for, as the warning names it.
        has: Whether a run has it.
    """
    finished_first = sorted(records, key=lambda record: record.status != "finished")
    if (chosen := next(filter(has, finished_first), None)) is None:
        return None
    if chosen is not (newest := records[0]):
        log.warning(
            "Using run %s (%s, %s), since the newest run, %s, %s. --run names another.",
            *(chosen.run, chosen.recipe, chosen.status, newest.run),
            STATES.get(newest.status, f"lacks {needed}"),
        )
    elif chosen.status in STATES:
        log.warning("Using run %s, which %s.", chosen.run, STATES[chosen.status])
    return chosen


def choose_run(
    workspace: Workspace, prefix: str | None, needed: str, has: Callable[[RunRecord], bool]
) -> RunRecord:
    """Return the run whose id starts with `prefix`, or without one the choice of `newest_run_with`.

    If no run has what is needed, return the newest, so that the caller can say what it lacks.
    """
    chosen = None if prefix else newest_run_with(list_runs(workspace), needed, has)
    return chosen or find_run(workspace, prefix)


def choose_run_with_stage(
    workspace: Workspace, prefix: str | None, stage: str, model: str | None = None
) -> RunRecord:
    """Choose a run that has a stage's main step or, given a `model`, that model's step of the stage."""

    def has(record: RunRecord) -> bool:
        steps = (step for step in record.stages if step.stage == stage)
        return any(step.model == model if model else step.name == stage for step in steps)

    return choose_run(workspace, prefix, f"the {stage} stage" + (f" of '{model}'" if model else ""), has)
