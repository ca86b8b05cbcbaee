"""Finds numbers and dates in text, so that they can be the tails of facts."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_ORDINAL = r"(?:st|nd|rd|th)?"
_VALUE = re.compile(
    r"(?<![\w.,/])(?:"
    r"(?P<y1>\d{4})-(?P<m1>\d\d)-(?P<d1>\d\d)"
    rf"|(?P<d2>\d\d?){_ORDINAL} (?:of )?(?P<m2>{_MONTH}) ?,? (?P<y2>\d{{4}})"
    rf"|(?P<m3>{_MONTH}) (?:the )?(?P<d3>\d\d?){_ORDINAL} ?,? (?P<y3>\d{{4}})"
    r"|(?<!\w[-–])(?P<number>(?:(?<!\w)[-−])?(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?)"
    r")(?![\d/]|[.,]\d|[-–]\d)",
    re.IGNORECASE,
)
# As in "42 m" and "6.81 (square kilometres)".
_UNIT = re.compile(r'(?:[ _]?[a-zµ°%²³/]{1,7})?(?:[ _"]?\([^()\d]+\))?')


class Value(NamedTuple):
    """A number or a date in a text. `value` is its standard spelling: `1250.5` or `1932-03-15`."""

    start: int
    stop: int
    value: str

    @property
    def kind(self) -> str:
        """Whether it is a `date`, a `year` or another `number`."""
        if "-" in self.value[1:]:
            return "date"
        return "year" if re.fullmatch(r"1\d{3}|20\d\d", self.value) else "number"


def find_values(text: str) -> Iterator[Value]:
    """Yield the numbers, the ISO dates and the dates with an English month's name."""
    for match in _VALUE.finditer(text):
        if number := match["number"]:
            yield Value(*match.span(), f"{Decimal(number.replace(',', '').replace('−', '-')).normalize():f}")
            continue
        year, month, day = next(
            (match[f"y{n}"], match[f"m{n}"], match[f"d{n}"]) for n in "123" if match[f"y{n}"]
        )
        with suppress(ValueError):
            number = month if month.isdigit() else MONTHS.index(month[:3].lower()) + 1
            yield Value(*match.span(), date(int(year), int(number), int(day)).isoformat())


def value_of(text: str) -> Value | None:
    """Return the value that the whole text spells, perhaps with a unit."""
    found = next(find_values(text.replace("_", " ")), None)
    return found if found and not found.start and _UNIT.fullmatch(text, found.stop) else None


def graph_values(entities: Iterable[tuple[str, str, bool]]) -> list[tuple[str, str, str, bool]]:
    """Return (value, entity, kind, is_tail) for each (id, name, is_tail) whose id and name spell a value."""
    return [
        (value.value, entity, value.kind, is_tail)
        for entity, name, is_tail in entities
        if (value := value_of(entity)) and value_of(name) == value
    ]
