"""Reads the fact tables. A cell holds page titles separated by semicolons; an empty cell states nothing."""

import csv
from pathlib import Path

Row = dict[str, str]

WORK_TYPES = {"novel": "author", "opera": "composer", "film": "director"}
PERSON_TYPES = ("scientist", "writer", "composer", "painter", "filmmaker")
TYPES = (
    "country",
    "city",
    "river",
    "language",
    "company",
    "university",
    "element",
    *PERSON_TYPES,
    *WORK_TYPES,
)


def read(name: str) -> list[Row]:
    with (Path(__file__).parent / "facts" / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def values(row: Row, column: str) -> list[str]:
    return row[column].split(";") if row.get(column) else []


class Facts:
    """All tables, with the look-ups that articles need."""

    def __init__(self) -> None:
        self.rows = {kind: read(kind) for kind in TYPES}
        self.types = {row["title"]: kind for kind, rows in self.rows.items() for row in rows}
        self.adjectives = {row["title"]: row["adjective"] for row in self.rows["country"]}
        self.aliases: dict[str, list[str]] = {}
        for row in read("redirect"):
            if row["linked"] == "yes":
                self.aliases.setdefault(row["target"], []).append(row["title"])
        for kind in PERSON_TYPES:
            for row in self.rows[kind]:
                row["notable_works"] = ";".join(work["title"] for work in self.works_by(row["title"]))

    def works_by(self, person: str) -> list[Row]:
        return [row for kind, maker in WORK_TYPES.items() for row in self.rows[kind] if row[maker] == person]
