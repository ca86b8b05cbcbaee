"""The linker of format 1's first release, kept only so that its workspaces still answer `kgloom link`.

It matches aliases exactly, and has hand-set weights. Nothing writes its files any more.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tasks.core.drops import Drops
from tasks.core.tables import open_shared
from tasks.link.candidates.alias_table import ALIAS_TABLE_FOLDER, STOP_WORDS
from tasks.link.candidates.hash_index import open_hashes
from tasks.link.candidates.surface_forms import WORD, is_nationality, is_part_of_name, opens_sentence
from tasks.link.documents import Document, Mention
from tasks.link.matching import Span, find_spans, hash_text

FORM_PRIOR = {"name": 1.0, "word": 0.9, "caseless": 0.7, "phrase": 0.9, "common": 0.8}
KIND_SUPPORT = {"name": 3.0, "alias": 1.5, "short": 0.4, "surname": 0.02, "anchor": -0.9}
UNKNOWN_SUPPORT = {"name": 0.3, "alias": 0.9, "short": 0.3, "surname": 0.3, "anchor": 6.0}
HALF_CONFIDENCE_CHARACTERS = 500_000
KNOWN_ANCHORS, KNOWN_PROBABILITY, REPEAT_PROBABILITY = 2, 0.6, 0.9
AMBIGUITY_DISCOUNT, PRESENT_GAIN, CONFIDENT_SCORE = 0.3, 5.0, 0.7

Row = dict[str, Any]


class _ArrowIndex:
    """Looks up the rows of an Arrow file, which are sorted by the hash of their `key`."""

    def __init__(self, path: Path) -> None:
        self.hashes, self._table = open_hashes(path), open_shared(path.with_suffix(".arrow"))

    def rows(self, key: str) -> list[Row]:
        first, last = (self.hashes.searchsorted(hash_text(key), side) for side in ("left", "right"))
        return [row for row in self._table.slice(first, last - first).to_pylist() if row["key"] == key]


class Format1Linker:
    """Links new text in two rounds: the first finds the context for the second."""

    def __init__(self, folder: Path, facts: Mapping[str, Any]) -> None:
        folder /= ALIAS_TABLE_FOLDER
        self._aliases, self._entities = _ArrowIndex(folder / "aliases"), _ArrowIndex(folder / "entities")
        self._stop_words = frozenset((folder / STOP_WORDS).read_text(encoding="utf-8").split("\n"))
        self._threshold, self._training_text = facts["threshold"], facts["training_text"]

    def name(self, entity: str) -> str:
        """Return the entity's name, or its id if it is unknown."""
        return next((row["name"] for row in self._entities.rows(entity)), entity)

    def link(self, documents: Sequence[Document], drops: Drops) -> Iterator[list[Mention]]:
        """Yield each document's found mentions."""
        for document in documents:
            text = document.text
            spans = [
                (start, stop)
                for start, stop in find_spans([text], self._aliases.hashes)[0]
                if self._form(text[start:stop])
                and self._aliases.rows(text[start:stop])
                and not is_part_of_name(text, start, stop, self._stop_words)
                and not is_nationality(text, start, stop)
            ]
            spans.sort(key=lambda span: span[0] - span[1])
            sure = self._choose(document, spans, set(), max(CONFIDENT_SCORE, self._threshold))
            yield self._choose(document, spans, {mention.entity for mention in sure}, self._threshold)

    def _choose(
        self, document: Document, spans: list[Span], present: set[str], threshold: float
    ) -> list[Mention]:
        text, taken, found = document.text, document.covered(), []
        names = (text[start:stop].split() for start, stop in spans)
        last_words = {words[-1] for words in names if len(words) > 1 and all(map(str.istitle, words))}
        for start, stop in spans:
            if any(taken[start:stop]):
                continue
            alias = text[start:stop]
            row, share = self._best(self._aliases.rows(alias), present)
            score = round(share * self._probability(row, opens_sentence(text, start), present, last_words), 4)
            if score >= threshold:
                found.append(Mention(start, stop, row["entity"], "alias", score))
            if score >= threshold or (self._form(alias) in ("name", "caseless") and not alias[0].islower()):
                taken[start:stop] = b"\1" * (stop - start)
        return sorted(found)

    def _best(self, rows: list[Row], present: set[str]) -> tuple[Row, float]:
        supports = [row["count"] + KIND_SUPPORT[row["kind"]] for row in rows]
        total = sum(supports) + UNKNOWN_SUPPORT["name"]
        repeating = ("name", "alias") if any(map(_is_known, rows)) else ("name", "alias", "short", "surname")
        for number, row in enumerate(rows):
            if row["entity"] in present:
                supports[number] += PRESENT_GAIN * total * (row["kind"] in repeating)
            elif len(rows) > 1:
                known = self._entities.rows(row["entity"])
                supports[number] *= 1 + sum(len(present.intersection(one["neighbours"])) for one in known)
        best = rows[supports.index(max(supports))]
        return best, max(supports) / (sum(supports) + UNKNOWN_SUPPORT[best["kind"]])

    def _probability(self, row: Row, opens: bool, present: set[str], last_words: set[str]) -> float:
        alias, linked, documents = row["key"], row["linked_documents"], row["documents"]
        form, characters = self._form(alias), self._training_text["characters"]
        if form in ("phrase", "common"):
            unseen = FORM_PRIOR[form] * characters / (characters + HALF_CONFIDENCE_CHARACTERS)
            probability: float = (linked + unseen) / (documents + 1)
        else:
            expected = documents * self._training_text["link_rate"]
            probability = min(1.0, (linked + FORM_PRIOR[form]) / (expected + 1))
        if alias.islower():
            return probability
        if form != "name" and row["lower_case_documents"] > documents / 2:
            return probability * AMBIGUITY_DISCOUNT if opens or not linked else probability
        if row["kind"] != "anchor" and row["entity"] in present:
            return max(probability, REPEAT_PROBABILITY)
        if alias in last_words:
            return probability * AMBIGUITY_DISCOUNT
        return max(probability, KNOWN_PROBABILITY) if _is_known(row) and form != "caseless" else probability

    def _form(self, alias: str) -> str:
        """Return the alias's key in FORM_PRIOR, or "" if it is never linked."""
        words = WORD.findall(alias)
        if len(alias) < 2 or not any(map(str.isalpha, alias)):
            return ""
        if alias.lower() == alias.upper():
            return "" if alias in self._stop_words else "caseless"
        if len(alias) < 3 and not alias.isupper():
            return ""
        if len(words) > 1 and any(map(str.isupper, alias[len(words[0]) :])):
            return "name"
        content = [word for word in words if word.isupper() or word.lower() not in self._stop_words]
        if not content or (len(words) > 1 and words[0].lower() in self._stop_words and len(content) == 1):
            return ""
        return "phrase" if len(words) > 1 else "common" if alias.islower() else "word"


def _is_known(row: Row) -> bool:
    return bool(row["kind"] == "name" and row["count"] >= KNOWN_ANCHORS)
