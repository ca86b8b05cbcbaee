"""Reads facts and their templates, in LAMA's layout."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.core.local_files import LocalFiles
from tasks.core.step import Step, StepContext
from tasks.core.tables import write_rows
from tasks.core.workspace import Workspace
from tasks.fetch.local import list_files
from tasks.probes.datasets import RELATION_FILES, labelled_files, read_relations
from tasks.probes.records import json_lines
from tasks.probes.splits import Example
from tasks.readers.compressed import plain_name

TEMPLATES = "relations.jsonl"
# LAMA keeps these in its code.
GOOGLE_RE = {
    "place_of_birth_test": "[X] was born in [Y] .",
    "date_of_birth_test": "[X] (born [Y]).",
    "place_of_death_test": "[X] died in [Y] .",
}
COLUMNS = ("collection", "relation", "template", "subject", "subject_id", "object", "object_id")
SCHEMA = pa.schema({"number": pa.int64()} | dict.fromkeys(COLUMNS, pa.string()))


class _Template(msgspec.Struct):
    relation: str
    template: str


class _Judgment(msgspec.Struct):
    judgment: str


class _Fact(msgspec.Struct):
    sub_label: str
    obj_label: str
    sub_uri: str | None = None
    obj_uri: str | None = None
    sub_w: str | None = None
    obj_w: str | None = None
    judgments: list[_Judgment] = []


def facts_step(location: str, setting: str, workspace: Workspace) -> Step:
    """Return the step that reads a probe's facts.

    Each file is one relation. The templates are beside those files, or in the folder above.
    """
    found = [file for file in list_files(location, setting) if plain_name(file).suffix == ".jsonl"]
    files = [file for file in found if file.name != TEMPLATES]
    if not files and (related := labelled_files(location, setting, RELATION_FILES, required=False)):
        return related_facts_step(related, workspace)
    if not files:
        raise BadInput(
            f"{setting}: {location} holds no .jsonl file of facts. Give LAMA's data folder, or a part of it."
        )
    beside = [folder / TEMPLATES for file in files for folder in (file.parent, file.parent.parent)]
    templates = list(dict.fromkeys(filter(Path.is_file, beside)))
    source = LocalFiles([*templates, *files], workspace)
    return Step(
        "fetch", "facts", 1, {"files": source.listing}, {}, partial(_build, templates, files), reads=[source]
    )


def related_facts_step(files: Sequence[Path], workspace: Workspace) -> Step:
    """Return the step that lists the facts of a relation classification set. They have no templates."""

    def write(context: StepContext) -> None:
        examples = (example for file in files for example in read_relations(file))
        _write(context, list(dict.fromkeys(("related", *stated_fact(example)) for example in examples)))

    source = LocalFiles(files, workspace)
    return Step("fetch", "facts", 1, {"files": source.listing}, {}, write, reads=[source])


def stated_fact(example: Example) -> tuple[str, None, str, str | None, str, str | None]:
    """Return the fact that an example states, as the COLUMNS from `relation` on."""
    (head, head_id), (tail, tail_id) = (
        (example.text[end["start"] : end["stop"]], end["entity"] or None) for end in example.mentions
    )
    return example.label, None, head, head_id, tail, tail_id


def _write(context: StepContext, rows: Sequence[Sequence[str | None]]) -> None:
    write_rows(context.out / "probe_facts", SCHEMA, ((number, *row) for number, row in enumerate(rows)))


def _build(template_files: Sequence[Path], files: Sequence[Path], context: StepContext) -> None:
    templates = dict(GOOGLE_RE)
    for file in template_files:
        for number, row in json_lines(file, _Template, f"LAMA's {TEMPLATES}"):
            if row.template.count("[Y]") != 1 or "[X]" not in row.template:
                raise BadInput(f"{file}, line {number}: a template needs [X] for the subject, and one [Y].")
            templates[row.relation] = row.template
    rows = list(dict.fromkeys(fact for file in files for fact in _facts(file, templates, context.drops)))
    if not rows:
        raise BadInput(
            f"{files[0].parent} holds no fact with a template. List each file's stem in {TEMPLATES}."
        )
    _write(context, rows)


def _facts(file: Path, templates: dict[str, str], drops: Drops) -> Iterator[tuple[str | None, ...]]:
    relation = file.name.partition(".")[0]
    if relation not in templates:
        drops.add("file of facts without a template", file.name)
        return
    collection, stated = "google_re" if relation in GOOGLE_RE else "trex", set()
    for _, fact in json_lines(file, _Fact, "LAMA's facts, with sub_label and obj_label"):
        pair = subject, answer = fact.sub_label.strip(), fact.obj_label.strip()
        example = f"{subject} | {relation} | {answer}"
        if not subject or not answer:
            drops.add("fact without a label", example)
        elif 2 * sum(given.judgment == "yes" for given in fact.judgments) < len(fact.judgments):
            drops.add("fact that most of its raters denied", example)
        elif pair in stated:
            drops.add("repeated fact", example)
        else:
            stated.add(pair)
            ids = fact.sub_uri or fact.sub_w, fact.obj_uri or fact.obj_w
            yield (
                collection,
                relation.removesuffix("_test"),
                templates[relation],
                subject,
                ids[0],
                answer,
                ids[1],
            )
