"""Reads the labelled data sets, as their publishers ship them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.fetch.local import list_files
from tasks.probes.records import RAGGED_ROW, UNANSWERED, json_lines, json_value, text_lines
from tasks.probes.splits import Example
from tasks.readers.compressed import plain_name

RELATION_FILES = (".txt", ".jsonl", ".json")
# Notes and lists that lie beside the sets. Of MNLI's two kinds, the matched one is read.
IGNORED_NAMES = (
    "license",
    "readme",
    "pid2name",
    "rel2id",
    "mismatched",
    "pubmed",
    "semeval",
    "nyt",
    "_ids",
    "msr_para",
)


def labelled_files(location: str, setting: str, suffixes: Sequence[str], required: bool = True) -> list[Path]:
    """Return a folder's data files that have the first of `suffixes` that any of them has."""
    found, path = list_files(location, setting), Path(location)
    if found == [path]:
        return found
    inside = [file for file in found if not path.is_dir() or file.parent == path]
    wanted = [file for file in inside if not any(word in file.name.lower() for word in IGNORED_NAMES)]
    for suffix in suffixes:
        if files := [file for file in wanted if plain_name(file).suffix == suffix]:
            return files
    if required:
        raise BadInput(
            f"{setting}: {location} itself holds no {' or '.join(suffixes)} file. Name one set's folder."
        )
    return []


def _mention(where: str, text: str, start: int, stop: int, entity: str | None) -> dict[str, Any]:
    if not 0 <= start < stop <= len(text):
        raise BadInput(f"{where}: a mention is empty or lies outside its sentence. Fix or remove the row.")
    return {"start": start, "stop": stop, "entity": entity or ""}


def _token_mention(
    where: str, tokens: Sequence[str], first: int, stop: int, entity: str | None
) -> dict[str, Any]:
    starts = list(itertools.accumulate((len(token) + 1 for token in tokens), initial=0))
    span = (starts[first], starts[stop] - 1) if 0 <= first < stop <= len(tokens) else (0, 0)
    return _mention(where, " ".join(tokens), *span, entity)


class _Typed(Struct):
    sent: str
    start: int
    end: int
    labels: list[str]
    ents: list[tuple[str, int, int, float]] = []


def read_typing(file: Path) -> Iterator[Example]:
    """Read entity typing examples from ERNIE's JSON, or from FIGER's own `.label` file."""
    if plain_name(file).suffix == ".label":
        yield from _read_figer(file)
        return
    for number, row in enumerate(json_value(file, list[_Typed], "ERNIE's Open Entity"), start=1):
        inside = [(score, id) for id, start, stop, score in row.ents if start < row.end and row.start < stop]
        entity = max(inside)[1] if inside else None
        mention = _mention(f"{file}, row {number}", row.sent, row.start, row.end, entity)
        yield Example(
            row.sent, sorted(set(row.labels)), row.sent[row.start : row.end].lower(), None, [mention]
        )


def _read_figer(file: Path) -> Iterator[Example]:
    for is_text, lines in itertools.groupby(text_lines(file), lambda line: bool(line[1].strip())):
        rows = [(number, *line.strip().rpartition("\t")[::2]) for number, line in lines] if is_text else []
        tokens = [token for _, token, _ in rows]
        for first, (number, token, tag) in enumerate(rows):
            if not token:
                raise BadInput(
                    f"{file}, line {number}: expected a token, a tab and its tag, as in FIGER's exp.label."
                )
            if tag.startswith("B-"):
                stop = next(
                    (at for at in range(first + 1, len(rows)) if not rows[at][2].startswith("I-")), len(rows)
                )
                mention = _token_mention(f"{file}, line {number}", tokens, first, stop, None)
                name = " ".join(tokens[first:stop]).lower()
                yield Example(" ".join(tokens), sorted(set(tag[2:].split(","))), name, None, [mention])


class _End(Struct):
    pos: tuple[int, int]
    id: str | None = None


class _Related(Struct):
    token: list[str]
    h: _End
    t: _End
    relation: str


class _Instance(Struct):
    tokens: list[str]
    h: tuple[str, str, list[list[int]]]
    t: tuple[str, str, list[list[int]]]


def read_relations(file: Path) -> Iterator[Example]:
    """Read FewRel's JSON, marking each entity's first occurrence, or OpenNRE's lines, as in Wiki80."""
    rows: Iterator[tuple[str, list[str], str, list[tuple[int, int, str | None]]]]
    if plain_name(file).suffix == ".json":
        rows = (
            (
                f"{file}, {relation} {number}",
                row.tokens,
                relation,
                [_first_occurrence(*end) for end in (row.h, row.t)],
            )
            for relation, instances in json_value(file, dict[str, list[_Instance]], "FewRel").items()
            for number, row in enumerate(instances, start=1)
        )
    else:
        rows = (
            (
                f"{file}, line {number}",
                row.token,
                row.relation,
                [(*end.pos, end.id) for end in (row.h, row.t)],
            )
            for number, row in json_lines(file, _Related, "OpenNRE's Wiki80")
        )
    for where, tokens, relation, ends in rows:
        text, mentions = " ".join(tokens), [_token_mention(where, tokens, *end) for end in ends]
        head = mentions[0]["entity"] or text[mentions[0]["start"] : mentions[0]["stop"]].lower()
        yield Example(text, relation, head, None, mentions)


def _first_occurrence(name: str, id: str, places: list[list[int]]) -> tuple[int, int, str]:
    return (places[0][0], places[0][-1] + 1, id) if places and places[0] else (0, 0, id)


class GlueLayout(NamedTuple):
    """A GLUE task's text columns, label column and main metric."""

    texts: tuple[str, ...]
    label: str
    main: str


COLA = GlueLayout(("sentence",), "acceptable", "matthews")
COLA_COLUMNS = ["source", "acceptable", "mark", "sentence"]
GLUE = (
    COLA,
    GlueLayout(("sentence1", "sentence2"), "score", "pearson"),  # STS-B
    GlueLayout(("#1 String", "#2 String"), "Quality", "f1"),  # MRPC
    GlueLayout(("question1", "question2"), "is_duplicate", "f1"),  # QQP
    GlueLayout(("sentence1", "sentence2"), "gold_label", "accuracy"),  # MNLI
    GlueLayout(("sentence1", "sentence2"), "label", "accuracy"),  # RTE, WNLI
    GlueLayout(("question", "sentence"), "label", "accuracy"),  # QNLI
    GlueLayout(("sentence",), "label", "accuracy"),  # SST-2
)


def glue_layout(file: Path) -> tuple[GlueLayout | None, list[str]]:
    """Return a file's layout and header. CoLA has no header, and a file without labels has no layout."""
    header = next((line.split("\t") for _, line in text_lines(file)), [])
    header = COLA_COLUMNS if len(header) == len(COLA_COLUMNS) and header[1] in ("0", "1") else header
    return next((layout for layout in GLUE if {*layout.texts, layout.label} <= set(header)), None), header


def read_glue(file: Path, drops: Drops) -> Iterator[Example]:
    """Read one file of a GLUE task."""
    layout, header = glue_layout(file)
    for number, line in text_lines(file) if layout else ():
        if layout and line.strip() and (number > 1 or header is COLA_COLUMNS):
            if len(cells := line.split("\t")) != len(header):
                # The published QQP has a few.
                drops.add(RAGGED_ROW, f"{file.name}, line {number}")
                continue
            row = dict(zip(header, cells, strict=True))
            label: Any = row[layout.label].strip()
            try:
                label = float(label) if layout.main == "pearson" else label
            except ValueError:
                raise BadInput(f"{file}, line {number}: the score {label!r:.40} is not a number.") from None
            first, *second = (row[name] for name in layout.texts)
            yield Example(first, label, first, next(iter(second), None))


class _Answer(Struct):
    text: str
    answer_start: int


class _Question(Struct):
    id: str | int
    question: str
    answers: list[_Answer] = []


class _Paragraph(Struct):
    context: str
    qas: list[_Question]


class _Article(Struct):
    paragraphs: list[_Paragraph]
    title: str = ""


class _Squad(Struct):
    data: list[_Article]


def read_squad(file: Path, drops: Drops) -> Iterator[Example]:
    """Read SQuAD's JSON, joining the paragraphs that share a question's id.

    An example's `other` lists its paragraphs, as (text, the answer's span or None).
    """
    asked: dict[str | int, Example] = {}
    paragraphs = defaultdict(list)
    for number, article in enumerate(json_value(file, _Squad, "SQuAD").data):
        for paragraph in article.paragraphs:
            for row in paragraph.qas:
                spans = [(one.answer_start, one.answer_start + len(one.text)) for one in row.answers]
                if any(
                    not one.text or paragraph.context[slice(*span)] != one.text
                    for one, span in zip(row.answers, spans, strict=True)
                ):
                    raise BadInput(
                        f"{file}: an answer to question {row.id} is not at its answer_start. Fix or remove "
                        "it."
                    )
                paragraphs[row.id].append((paragraph.context, spans[0] if spans else None))
                example = asked.setdefault(
                    row.id,
                    Example(row.question.strip(), [], article.title or str(number), paragraphs[row.id]),
                )
                if example.text != row.question.strip():
                    raise BadInput(
                        f"{file}: two different questions have the id {row.id}. Give each its own."
                    )
                example.label.extend(one.text for one in row.answers)
    for example in asked.values():
        if example.label:
            yield example
        else:
            drops.add(UNANSWERED, example.text)
