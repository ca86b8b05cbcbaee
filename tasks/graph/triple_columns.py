"""Finds the head, relation and tail among the columns of a file of triples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kgmodels.data.graph import TRIPLE
from tasks.graph.columns import (
    ColumnMap,
    Columns,
    ColumnSetting,
    Header,
    UnclearColumns,
    listed_columns,
    named_columns,
    override,
)
from tasks.graph.settings import OPTIONAL

DEFAULT_RELATION = "related_to"
"""The relation of every edge in a file that has no column for it."""
TRUTH = dict.fromkeys(["1", "+1", "1.0", "true", "t", "yes", "y", "positive", "pos"], True)
TRUTH |= dict.fromkeys(["-1", "-1.0", "0", "0.0", "false", "f", "no", "n", "negative", "neg"], False)
SETTING = override("columns")

# Names of the head and tail, the likeliest first. The weak ones may also mean a provenance or a period.
_STRONG_PAIRS = [
    ("head", "tail"), ("subject", "object"), ("h", "t"), ("s", "o"), ("subj", "obj"), ("sub", "obj"),
    ("entity 1", "entity 2"), ("node 1", "node 2"),
]  # fmt: skip
_PAIRS = [
    *_STRONG_PAIRS, ("source", "target"), ("src", "dst"), ("src", "tgt"), ("src", "dest"),
    ("source", "destination"), ("origin", "destination"), ("from", "to"), ("start", "end"),
    ("entity", "target"), ("entity", "value"), ("entity", "related"),
]  # fmt: skip
_HEADS, _TAILS = (list(dict.fromkeys(words)) for words in zip(*_PAIRS, strict=True))
_END_SUFFIX = re.compile(r"(.+?)((?: (?:entity|node|vertex))?(?: (?:id|uri|iri|curie|(name|label)))?)")
# Such as `protein1` and `protein2`, or `x_id` and `y_id`.
_FIRST_OF_TWO = re.compile(r"(.+ )(1|a)|x")
_SECOND = {"1": "2", "a": "b"}

_SURE_RELATIONS = ("relation", "predicate", "relationship", "interaction")
_WEAK_RELATIONS = ("type", "label", "kind")
_RELATIONS = (
    "relation", "predicate", "r", "p", "rel", "pred", "property", "relationship", "edge", "interaction",
    "metaedge", "link", "verb", "attribute", *_WEAK_RELATIONS,
)  # fmt: skip
_RELATION_SUFFIX = re.compile(r"(.+?)(?: (id|uri|iri|type|name|label))?")
_DIRECTIONS = {"directed", "undirected", "mixed", "mutual"}
_OPTIONAL_NAMES = {
    "label": ("label", "is true", "truth"),
    "negated": ("negated", "is negated", "negation"),
    "split": ("split",),
}
# The last word of a column that says something about an edge, and is no part of it.
_METADATA = re.compile(
    r"(unnamed:? \d+|(shared )?name|(edge |link |row |triple |interaction )?(id|key|index)|suid|selected|)|"
    r"(.* )?(weight|score|confidence|probability|count|value|rating|distance|time|timestamp|timeset|date|"
    r"year|interval|source|provenance|url|reference|evidence|notes?|comment|description|colou?r|direction|split|"
    r"label|negated)"
)
_YEAR_OR_DATE = re.compile(r"(1[5-9]|20)\d\d([-/]\d.*)?|\d\d?[-/.]\d\d?[-/.]\d{4}.*")


@dataclass(frozen=True)
class _Ends:
    """Two columns that could be the head and the tail."""

    words: tuple[str, str]
    head: int
    tail: int

    @property
    def is_strong(self) -> bool:
        return self.words in _STRONG_PAIRS

    @property
    def is_numbered(self) -> bool:
        """Whether the names could as well be ids, such as `node1` and `node2`."""
        return bool(_FIRST_OF_TWO.fullmatch(self.words[0]))


class TripleColumns(Columns):
    """The columns of a file of triples: as `graph.columns` gives them, or else as its header suggests.

    With `is_hint`, the setting was made for another file, and is ignored where it does not fit.
    """

    min_cells = 3
    holds_triples = True

    def __init__(self, setting: ColumnSetting = None, is_hint: bool = False) -> None:
        self.setting, self.is_hint = setting, is_hint

    @property
    def order(self) -> list[str]:
        """The fields of a row without a header."""
        return self.setting if isinstance(self.setting, list) else [*TRIPLE, "label"]

    def is_header(self, header: Header, is_first_row: bool) -> bool:
        if isinstance(self.setting, dict):
            if all(header.index_of(self.setting[end]) is not None for end in ("head", "tail")):
                return True
        elif self.setting and header.words == [word.lower() for word in self.setting]:
            return True
        candidates = _end_candidates(header)
        relations = [index for index, word in enumerate(header.words) if _relation_word(word)]
        pair = next((ends for ends in candidates if ends.words in _PAIRS or ends.is_numbered), None)
        if relations and any(ends.words[0] in _HEADS for ends in candidates):
            return True
        others = [
            word for index, word in enumerate(header.words) if pair and index not in (pair.head, pair.tail)
        ]
        if pair and all(map(_METADATA.fullmatch, others)) and (others or not pair.is_numbered):
            return True
        # What is left could also be a first triple, so the rows under it decide.
        names_relation = any(_relation_word(word) in _SURE_RELATIONS for word in header.words)
        is_plausible = bool(pair and (relations or not pair.is_numbered)) or (
            names_relation and len(header.names) > 2 and not any(name[-1:].isdigit() for name in header.names)
        )
        return is_plausible and is_first_row and bool(header.sample) and not header.resembles_data()

    def without_header(self, first_row: Sequence[Any]) -> ColumnMap:
        if isinstance(self.setting, dict) and not self.is_hint:
            named_columns(Header(list(map(str, first_row)), []), self.setting, "graph.columns")
            raise UnclearColumns("graph.columns names a header, and there is none. List the fields in order.")
        return ColumnMap(listed_columns(self.order, TRIPLE + OPTIONAL))

    def with_header(self, header: Header) -> ColumnMap:
        if isinstance(self.setting, dict):
            return _named(header, self.setting, self.is_hint)
        if not self.setting:
            return _detected(header)
        listed = listed_columns(self.setting, TRIPLE + OPTIONAL)
        try:
            detected = _detected(header)
        except UnclearColumns:
            if len(header.names) < len(self.setting):
                raise
            return _given(header, listed, {})
        agrees = all(listed.get(field) == detected.indices.get(field) for field in TRIPLE)
        if agrees and len(self.setting) < len(header.names):
            unlisted = {field: at for field, at in detected.indices.items() if at >= len(self.setting)}
            return ColumnMap(listed | unlisted, header.names)
        if agrees or (detected.assumption and len(self.setting) <= len(header.names)):
            return _given(header, listed, {})
        if self.is_hint and header.names[:3] == TRIPLE:
            return detected
        # The list may be meant for other files of the graph, which have no header.
        return ColumnMap(
            detected.indices,
            header.names,
            f"the header decides, not the order in graph.columns: {header.spelt(detected.indices)}. To read "
            f"it otherwise, give {SETTING} in that form.",
        )


def _named(header: Header, names: dict[str, str], is_hint: bool) -> ColumnMap:
    # In a graph of several files, only some may have a label or a split.
    present = {
        field: name for field, name in names.items() if field in TRIPLE or header.index_of(name) is not None
    }
    try:
        indices = named_columns(header, present, "graph.columns")
    except UnclearColumns:
        # kgloom's own results have the standard names, whatever the graph's are.
        if not is_hint and header.names[:3] != TRIPLE:
            raise
        return _detected(header)
    return _given(header, indices, names)


def _given(header: Header, indices: dict[str, int], names: dict[str, str]) -> ColumnMap:
    """Use the user's columns, and warn where that would turn a false triple into a fact."""
    notes = [
        f"there is no column {name}, which graph.columns names as the {field}."
        for field, name in names.items()
        if name and field not in indices
    ]
    if "label" in indices and header.words[indices["label"]] in _OPTIONAL_NAMES["negated"]:
        indices = {"negated" if field == "label" else field: index for field, index in indices.items()}
    for field, index in _optional_columns(header, indices).items():
        denials = [
            value for value in header.values(index) if TRUTH.get(value.lower()) is (field == "negated")
        ]
        if field != "split" and field not in indices and field not in names and denials:
            notes.append(
                f"the column {header.names[index]} is not read, so rows with {denials[0]!r} in it are facts. "
                f"If they are false, give it as {field} in {SETTING}."
            )
    return ColumnMap(indices, header.names, " ".join(notes))


def _detected(header: Header) -> ColumnMap:
    candidates = _end_candidates(header)
    relations = _relation_candidates(header, candidates[0] if candidates else None)
    ends = _likeliest(header, candidates, relations[0] if relations else None)
    taken = {*relations, *((ends.head, ends.tail) if ends else ())}
    unknown = [
        index
        for index, word in enumerate(header.words)
        if index not in taken
        and not (_METADATA.fullmatch(word) or _relation_word(word) or header.has_decimals(index))
    ]
    if relations and (around := _ends_around(header, relations[0], ends, unknown)):
        ends, is_guess = around, True
    elif ends:
        rivals = [other for other in candidates if other.words != ends.words and not other.is_numbered]
        has_earlier = any(index < min(ends.head, ends.tail) for index in unknown)
        is_guess = not ends.is_strong and (bool(rivals) or has_earlier or ends.words not in _PAIRS)
    else:
        raise UnclearColumns(
            f"expected the columns head, relation, tail, but found {header}. Rename them, or name them with "
            f"{SETTING}, such as head=company,relation=link,tail=other."
        )
    if len(unknown) > 1 and _is_dated(header, ends):
        example = {"head": unknown[0], "relation": (relations or unknown)[-1], "tail": unknown[1]}
        if example["relation"] == example["tail"]:
            del example["relation"]
        raise UnclearColumns(
            f"the columns {header.names[ends.head]} and {header.names[ends.tail]} look like a period, "
            f"not a head and a tail. Name the columns with {SETTING}, such as "
            f"{header.spelt(example)}."
        )
    relation = relations[0] if relations else _unnamed_relation(header, ends, unknown)
    indices = {"head": ends.head} | ({} if relation is None else {"relation": relation}) | {"tail": ends.tail}
    is_guess |= not relations or _has_rival_relation(header, relations) or header.repeats(indices.values())
    indices |= _optional_columns(header, indices)
    if relation is not None and _relation_word(header.words[relation]) in _WEAK_RELATIONS:
        # Beside `type`, a `label` is more often a caption than a truth value.
        labels = header.values(indices["label"]) if "label" in indices else []
        if labels and not any(label.lower() in TRUTH for label in labels):
            del indices["label"]
    if not is_guess:
        return ColumnMap(indices, header.names)
    single = f", and every edge has the relation {DEFAULT_RELATION}" * (relation is None)
    assumption = f"assumed the columns {header.spelt(indices)}{single}. To change that, set {SETTING}."
    return ColumnMap(indices, header.names, assumption)


def _end_candidates(header: Header) -> list[_Ends]:
    """Return each combination of a head's name and a tail's name that the header holds."""
    columns: dict[str, dict[str, int]] = {}
    # Ids are preferred to names, and the bare word to both.
    matches = filter(None, map(_END_SUFFIX.fullmatch, header.first_index))
    for match in sorted(matches, key=lambda match: (bool(match[3]), bool(match[2]), match[0])):
        columns.setdefault(match[1], {})[match[2]] = header.first_index[match[0]]
    pairs = [(head, tail) for head in _HEADS if head in columns for tail in _TAILS if tail in columns]
    for word in columns:
        if (first := _FIRST_OF_TWO.fullmatch(word)) and word not in _HEADS:
            second = first[1] + _SECOND[first[2]] if first[1] else "y"
            if second in columns and not _METADATA.fullmatch((first[1] or word).strip()):
                pairs.append((word, second))
                break
    candidates = []
    for words in pairs:
        heads, tails = columns[words[0]], columns[words[1]]
        shared = next((suffix for suffix in heads if suffix in tails), None)
        head, tail = (next(iter(one.values())) if shared is None else one[shared] for one in (heads, tails))
        candidates.append(_Ends(words, head, tail))
    return candidates


def _likeliest(header: Header, candidates: list[_Ends], relation: int | None) -> _Ends | None:
    def likelihood(ends: _Ends) -> tuple[bool, ...]:
        indices = {ends.head, ends.tail, ends.tail if relation is None else relation}
        are_adjacent = max(indices) - min(indices) < len(indices)
        # `value` is the tail only of `entity`; elsewhere it is a weight.
        is_tail = ends.words[1] != "value" or len(candidates) == 1
        is_dated = _is_dated(header, ends)
        return (
            ends.is_strong,
            not is_dated,
            is_tail,
            ends.head < ends.tail,
            are_adjacent,
            ends.words in _PAIRS,
        )

    return max(candidates, key=likelihood, default=None)


def _relation_word(name: str) -> str | None:
    match = _RELATION_SUFFIX.fullmatch(name)
    is_relation = match and match[1] in _RELATIONS and name not in ("edge id", "link id", "interaction id")
    return match[1] if match and is_relation else None


def _relation_candidates(header: Header, ends: _Ends | None) -> list[int]:
    """Return the columns whose name and cells fit a relation, the likeliest first."""
    ranked = []
    for name, index in header.first_index.items():
        if not (word := _relation_word(name)):
            continue
        values = header.values(index)
        distinct = set(map(str.lower, values))
        is_between = ends is not None and ends.head < index < ends.tail
        is_other = distinct <= _DIRECTIONS or (name == "label" and distinct <= TRUTH.keys())
        may_be_other = word not in _SURE_RELATIONS and bool(header.sample) and not is_between
        if may_be_other and (is_other or header.has_decimals(index)):
            continue
        is_row_id = name.endswith(" id") and len(distinct) == len(values) > 1
        # KGX has both, and its `relation` is optional.
        is_predicate = word == "predicate" and "subject" in header.first_index
        rank = not values, is_row_id, not is_predicate, _RELATIONS.index(word), name != word, index
        ranked.append(rank)
    return [rank[-1] for rank in sorted(ranked)]


def _has_rival_relation(header: Header, relations: list[int]) -> bool:
    chosen, *others = (_relation_word(header.words[index]) for index in relations)
    rivals = set(others) - {chosen}
    return bool(rivals if chosen in _WEAK_RELATIONS else rivals - set(_WEAK_RELATIONS))


def _ends_around(header: Header, relation: int, ends: _Ends | None, unknown: list[int]) -> _Ends | None:
    """Return the columns beside the relation, where they are likelier than any that have a known name."""
    if _relation_word(header.words[relation]) in _WEAK_RELATIONS or (ends and ends.is_strong):
        return None
    before, after = relation - 1, relation + 1
    # Without a `target` to go with it, a `source` away from the relation says where a fact is from.
    is_provenance = ends and ends.words[0] == "source" and ends.words not in _PAIRS
    if ends and is_provenance and after == ends.tail and before not in (-1, ends.head):
        return _Ends(("", ""), before, after)
    if ends and not _is_dated(header, ends):
        fits = before in unknown and (after in unknown or after == ends.tail) and before < ends.head
        return _Ends(("", ""), before, after) if fits else None
    named = (index for word, index in header.first_index.items() if word in _HEADS or word in _TAILS)
    free = sorted({*unknown, *(index for index in named if not _holds_dates(header, index))})
    if before in free and after in free:
        return _Ends(("", ""), before, after)
    return _Ends(("", ""), free[0], free[1]) if len(free) == 2 and not ends else None


def _is_dated(header: Header, ends: _Ends) -> bool:
    """Return whether a column such as `start` or `to` gives a time, and not an entity."""
    columns = zip(ends.words, (ends.head, ends.tail), strict=True)
    return any(word in ("from", "to", "start", "end") and _holds_dates(header, at) for word, at in columns)


def _holds_dates(header: Header, index: int) -> bool:
    values = header.values(index)
    return bool(values) and all(map(_YEAR_OR_DATE.fullmatch, values))


def _unnamed_relation(header: Header, ends: _Ends, unknown: list[int]) -> int | None:
    """Return the one column between the head and tail, or else the only other column of text."""
    if ends.tail - ends.head == 2 and ends.head + 1 in unknown:
        return ends.head + 1
    texts = [index for index in unknown if header.values(index) and not header.is_numeric(index)]
    return texts[0] if len(texts) == 1 and len(header.values(texts[0])) == len(header.sample) else None


def _optional_columns(header: Header, taken: dict[str, int]) -> dict[str, int]:
    found = {}
    for field, names in _OPTIONAL_NAMES.items():
        indices = (header.first_index[name] for name in names if name in header.first_index)
        if (index := next((index for index in indices if index not in taken.values()), None)) is not None:
            found[field] = index
    # `score` gives this name to the labels of a file that had no header.
    if header.names[:4] == (*TRIPLE, "column_4") and set(header.values(3)) <= {"1", "+1", "-1"}:
        found.setdefault("label", 3)
    return found
