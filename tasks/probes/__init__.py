"""Probes: `evaluate` steps that test any text model on a published set, with or without fine-tuning."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from kgmodels.errors import BadInput
from tasks.fetch import fingerprint, list_files
from tasks.files import plain_name
from tasks.probes import classification, cloze, questions
from tasks.probes.settings import Probe
from tasks.probes.trial import Trial
from tasks.stage import Build, Step
from tasks.workspace import Workspace

FACT_TASKS = ("fact_completion", "lama")
# Each task's function, and its files' endings in the order of preference.
TASKS: dict[str, tuple[Callable[[Trial], dict[str, Any]], Sequence[str]]] = {
    "fact_completion": (cloze.complete_facts, ()),
    "lama": (cloze.probe_lama, ()),
    "entity_typing": (classification.type_entities, (".json", ".label")),
    "relation_classification": (classification.classify_relations, (".txt", ".jsonl", ".json")),
    "few_shot": (classification.classify_few_shot, (".txt", ".jsonl", ".json")),
    "glue": (classification.run_glue, (".tsv",)),
    "question_answering": (questions.answer_questions, (".json",)),
}
# Notes and lists that lie beside the sets. Of MNLI's two kinds, the matched one is read.
BESIDE = ("license", "readme", "pid2name", "rel2id", "mismatched", "pubmed", "semeval", "nyt", "_ids")


def labelled_files(probe: Probe) -> list[Path]:
    found = list_files(probe.path, f"probes.{probe.name}.path")
    if found == [Path(probe.path)]:
        return found
    inside = [file for file in found if not Path(probe.path).is_dir() or file.parent == Path(probe.path)]
    wanted = [file for file in inside if not any(word in file.name.lower() for word in BESIDE)]
    for suffix in TASKS[probe.task][1]:
        if files := [file for file in wanted if plain_name(file).suffix == suffix]:
            return files
    raise BadInput(
        f"probes.{probe.name}.path: {probe.path} itself holds no {' or '.join(TASKS[probe.task][1])} file. "
        "Name one set's folder."
    )


def probe_step(
    probe: Probe, files: Sequence[Path], split: str, seed: int, inputs: dict[str, Step], workspace: Workspace
) -> Step:
    """`inputs` are `model`; and `data`, or `facts`, perhaps `exposure`, and for LAMA each `encoder N`."""
    keyed: dict[str, Any] = asdict(probe.settings) | {"task": probe.task, "split": split, "seed": seed}
    if keyed.get("vocabulary"):
        keyed["vocabulary"] = fingerprint(
            list_files(keyed["vocabulary"], f"probes.{probe.name}.vocabulary")[0], workspace
        )
    return Step("evaluate", probe.name, 1, keyed, inputs, partial(_build, probe, files, split, seed))


def _build(probe: Probe, files: Sequence[Path], split: str, seed: int, build: Build) -> None:
    build.facts["result"] = TASKS[probe.task][0](Trial(build, probe, files, split, seed))
