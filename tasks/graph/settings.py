"""The `graph` section of a recipe."""

from typing import Any, Literal

from pydantic import field_validator

from tasks.settings import Section

Format = Literal["tsv", "csv", "jsonl", "parquet"]
TRIPLE = ("head", "relation", "tail")
OPTIONAL = ("label", "split")


class GraphSettings(Section):
    path: str | None = None
    format: Format | None = None
    columns: list[str] | dict[str, str] | None = None
    subset: str | None = None

    @field_validator("columns", mode="before")
    @classmethod
    def _names_a_triple(cls, columns: Any) -> Any:
        if isinstance(columns, str):
            words = [word.strip() for word in columns.split(",")]
            columns = dict(word.partition("=")[::2] for word in words) if "=" in columns else words
        if isinstance(columns, list | dict):
            if any(list(columns).count(part) != 1 for part in TRIPLE):
                raise ValueError("name head, relation and tail once each, such as [head, tail, relation]")
            if isinstance(columns, dict) and not set(columns) <= {*TRIPLE, *OPTIONAL}:
                raise ValueError(f"the keys are {', '.join(TRIPLE + OPTIONAL)}")
        return columns
