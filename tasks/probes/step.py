"""Probes: `evaluate` steps that test any text model on a published set, with or without fine-tuning."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from tasks.core.local_files import LocalFiles
from tasks.core.step import Step, StepContext
from tasks.core.workspace import Workspace
from tasks.fetch.local import list_files
from tasks.probes import classification, cloze, open_domain_qa, question_answering
from tasks.probes.context import ProbeContext
from tasks.probes.datasets import RELATION_FILES, labelled_files
from tasks.probes.settings import Probe

FACT_TASKS = ("fact_completion", "lama")
# Each task's function, and its files' endings in the order of preference.
TASKS: dict[str, tuple[Callable[[ProbeContext], dict[str, Any]], Sequence[str]]] = {
    "fact_completion": (cloze.complete_facts, ()),
    "lama": (cloze.probe_lama, ()),
    "entity_typing": (classification.type_entities, (".json", ".label")),
    "relation_classification": (classification.classify_relations, RELATION_FILES),
    "few_shot": (classification.classify_few_shot, RELATION_FILES),
    "glue": (classification.run_glue, (".tsv",)),
    "question_answering": (question_answering.answer_questions, (".json",)),
    "open_domain_qa": (open_domain_qa.answer_open_questions, (".json", ".jsonl")),
}


def probe_files(probe: Probe) -> list[Path]:
    """Return the data files of a fine-tuned probe."""
    return labelled_files(probe.path, f"probes.{probe.name}.path", TASKS[probe.task][1])


def probe_step(
    probe: Probe, files: Sequence[Path], split: str, seed: int, inputs: dict[str, Step], workspace: Workspace
) -> Step:
    """Return the step that runs one model on one probe.

    `inputs` has `model`, and either `data` or `facts`. It may have `exposure`, and for LAMA it has each
    `encoder N`. Open-domain questions may have a `corpus`.
    """
    keyed: dict[str, Any] = asdict(probe.settings) | {"task": probe.task, "split": split, "seed": seed}
    reads = []
    if keyed.get("vocabulary"):
        reads = [
            LocalFiles(list_files(keyed["vocabulary"], f"probes.{probe.name}.vocabulary")[:1], workspace)
        ]
        keyed["vocabulary"] = reads[0].listing[0]
    version = 1 if probe.task == "lama" else 2
    return Step(
        "evaluate",
        probe.name,
        version,
        keyed,
        inputs,
        partial(_build, probe, files, split, seed),
        reads=reads,
    )


def _build(probe: Probe, files: Sequence[Path], split: str, seed: int, context: StepContext) -> None:
    context.facts["result"] = TASKS[probe.task][0](ProbeContext(context, probe, files, split, seed))
