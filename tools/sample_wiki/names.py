"""How a page title reads in a sentence, and how an article links to it."""

import random
import re

from .tables import WORK_TYPES, Facts, values

_TAKES_THE = re.compile(
    r"^(United |USA$|UK$|Netherlands|Czech Republic|DR Congo|University of|Humboldt|Jagiellonian|École"
    r"|Massachusetts Institute|Renaissance|Baroque|Classical period|Theory of|Periodic table|Novel$)"
    r"|Republic of| (Sea|Ocean|Channel|languages|alphabet|script|industry)$|^Bay of"
)
_FIELDS_WITH_THE = ("river", "currency", "instrument")
_COMMON_NOUN_FIELDS = ("field", "known_for", "instrument", "genre", "industry")
_COMMON_NOUNS = ("Euro", "Pound sterling", "Renminbi", "Novel", "Quantum physics")
_ALWAYS_CAPITAL = ("DNA", "Gothic fiction", "Hawking radiation")
_SHORT_NAMES = {
    "Amazon River": "Amazon",
    "Congo River": "Congo",
    "Washington, D.C.": "Washington",
    "Republic of Ireland": "Ireland",
}


class Names:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._with_the = self._tails(_FIELDS_WITH_THE) | {row["title"] for row in facts.rows["river"]}
        self._lower = self._tails(_COMMON_NOUN_FIELDS) | {row["title"] for row in facts.rows["element"]}
        self._lower = (self._lower | set(_COMMON_NOUNS)) - set(_ALWAYS_CAPITAL)

    def _tails(self, fields: tuple[str, ...]) -> set[str]:
        rows = [row for table in self.facts.rows.values() for row in table]
        return {title for row in rows for field in fields for title in values(row, field)}

    def shown(self, title: str) -> str:
        """The title without its disambiguator, in mid-sentence case."""
        name = _SHORT_NAMES.get(title) or re.sub(r" \(.*\)$| language$", "", title)
        if not self.is_work(title):
            name = name.partition(", ")[0]
        return name[0].lower() + name[1:] if title in self._lower else name

    def is_work(self, title: str) -> bool:
        return self.facts.types.get(title) in WORK_TYPES

    def phrase(self, title: str, markup: str, via: str = "") -> str:
        """Adds the definite article or italics. `via` is the redirect whose name is shown, if any."""
        if self.is_work(title):
            return f"''{markup}''"
        if title in self._with_the or _TAKES_THE.search(self.shown(via or title)):
            return f"the {markup}"
        return f"the {markup}" if _TAKES_THE.search(title) and title in self._lower else markup


def link(target: str, shown: str) -> str:
    return f"[[{shown}]]" if shown[0].upper() + shown[1:] == target else f"[[{target}|{shown}]]"


class Linker:
    """Links each name once in an article, as editors do, and now and then through a redirect."""

    def __init__(self, names: Names, rng: random.Random) -> None:
        self._names = names
        self._rng = rng
        self._targets: dict[str, str] = {}
        self._linked: set[str] = set()

    def _target(self, title: str) -> str:
        if title not in self._targets:
            aliases = self._names.facts.aliases.get(title)
            self._targets[title] = (
                self._rng.choice(aliases) if aliases and self._rng.random() < 0.25 else title
            )
        return self._targets[title]

    def in_infobox(self, title: str) -> str:
        target = self._target(title)
        shown = self._names.shown(target)
        return link(target, shown[0].upper() + shown[1:])

    def in_prose(self, title: str) -> str:
        target = self._target(title)
        shown = self._names.shown(target)
        markup = shown if title in self._linked else link(target, shown)
        self._linked.add(title)
        return self._names.phrase(title, markup, via=target)
