"""The linker's baselines. Each takes the leftmost, longest exact matches, and reads no context."""

from collections.abc import Iterable, Iterator, Sequence

from tasks.link.candidates.alias_table import AliasTable
from tasks.link.candidates.finder import with_affixes
from tasks.link.candidates.folding import fold, normalize
from tasks.link.documents import Mention
from tasks.link.matching import Span

BASELINES = ("dictionary", "most_common_sense", "link_probability")
THRESHOLDS = (0.0, 0.01, 0.02, 0.03, *(step / 20 for step in range(1, 20)))


def baseline_predictions(
    table: AliasTable, text: str, spans: Sequence[Span]
) -> Iterator[tuple[str, float | None, list[Mention]]]:
    """Yield each baseline's name, threshold and mentions, given the text's spans from `find_keys`."""
    names, senses = [], []
    for span in spans:
        core = text[span[0] : span[1]]
        entry = table.entry(fold(core))
        for start, stop, _ in with_affixes(text, span, normalize(core), entry):
            spelling = text[start:stop]
            aliases = [one for one in entry.aliases if one.spelling == spelling and one.link_probability]
            senses += [
                Mention(start, stop, one.entity, "alias", one.link_probability or 0) for one in aliases[:1]
            ]
            # The dictionary has no counts: a name goes before an alias, and then the first id wins.
            if listed := [
                (one.kind != "name", one.entity) for one in aliases if one.kind in ("name", "alias")
            ]:
                names.append(Mention(start, stop, min(listed)[1], "alias", 1.0))
    yield "dictionary", None, _leftmost_longest(names)
    yield "most_common_sense", None, _leftmost_longest(senses)
    for threshold in THRESHOLDS:
        yield (
            "link_probability",
            threshold,
            _leftmost_longest(one for one in senses if one.score >= threshold),
        )


def _leftmost_longest(matches: Iterable[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for match in sorted(matches, key=lambda match: (match.start, -match.stop)):
        if not kept or match.start >= kept[-1].stop:
            kept.append(match)
    return kept
