"""Reads a file of triples, which may label some of them false."""

from collections.abc import Iterator

from tasks.graph.records import Columns, RecordFile
from tasks.graph.settings import TRIPLE, GraphSettings

SPLITS = {name: name for name in ("train", "valid", "test")}
SPLITS |= {"training": "train", "dev": "valid", "val": "valid", "validation": "valid", "testing": "test"}

WORDS = {
    "head": (
        "head",
        "subject",
        "h",
        "s",
        "subj",
        "sub",
        "source",
        "src",
        "from",
        "start",
        "node1",
        "entity1",
    ),
    "relation": (
        "relation",
        "predicate",
        "r",
        "p",
        "rel",
        "pred",
        "property",
        "relationship",
        "edge",
        "type",
        "label",
    ),
    "tail": ("tail", "object", "t", "o", "obj", "target", "dst", "to", "end", "node2", "entity2"),
    "label": ("label",),
    "split": ("split",),
}
STANDARD = Columns(WORDS, required=3)
LABELS = {"": True, "1": True, "+1": True, "-1": False}
# Without a header, a column of 0 and 1 could as well hold weights or counts.
NAMED_LABELS = LABELS | {"0": False, "true": True, "false": False}

Statement = tuple[str, str, str, str | None, bool]
"""Head, relation, tail, split, and whether it is true."""


def read_triples(
    file: RecordFile, settings: GraphSettings, split: str | None, is_true: bool
) -> Iterator[Statement]:
    if isinstance(settings.columns, dict):
        columns = Columns(
            {name: [settings.columns[name]] if name in settings.columns else [] for name in WORDS}, 3
        )
    else:
        columns = Columns(WORDS, 3, settings.columns or ())
    for line, cells in file.records(columns):
        if isinstance(settings.columns, dict) and not file.has_header:
            names = ", ".join(settings.columns[part] for part in TRIPLE)
            raise file.error(line, f"graph.columns names {names}, but the header is {cells!r:.120}.")
        named = file.has_header or bool(settings.columns)
        if len(cells) == 3 and all(type(cell) is str and cell for cell in cells):
            yield cells[0], cells[1], cells[2], split, is_true
            continue
        head, relation, tail, label, own_split = _checked(file, line, cells, named)
        labels = NAMED_LABELS if named else LABELS
        if label.lower() not in labels:
            raise file.error(
                line,
                f"found 4 cells, and {label!r:.40} is no label (1 or -1). Remove that column, or pass "
                "over it with graph.columns, such as [head, relation, tail, other].",
            )
        if own_split and own_split.lower() not in SPLITS:
            raise file.error(line, f"the split {own_split!r:.40} is none of train, valid and test.")
        yield head, relation, tail, split or SPLITS.get(own_split.lower()), is_true and labels[label.lower()]


def _checked(file: RecordFile, line: int, cells: list[str], named: bool) -> list[str]:
    if any(not isinstance(cell, str) for cell in cells):
        raise file.error(line, f"ids must be text or whole numbers, but found {cells!r:.120}.")
    if len(cells) < 3 or not all(cells[:3]) or len(cells) > (5 if named else 4):
        count = sum(map(bool, cells))
        raise file.error(
            line,
            f"expected a head, a relation and a tail, but found {count} cell{'s' * (count != 1)}: "
            f"{cells!r:.120}. Part them with tabs or commas, and remove titles, notes and incomplete rows.",
        )
    return [*cells, "", ""][:5]
