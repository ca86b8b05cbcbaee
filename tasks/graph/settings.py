"""The `graph` section of a recipe."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from tasks.core.settings import Listed, Section
from tasks.fetch.wikimedia import WIKI, Date

Format = Literal["tsv", "csv", "jsonl", "parquet"]
TRIPLE = ("head", "relation", "tail")
OPTIONAL = ("label", "split")
FILTERS = {"properties", "without_properties", "types", "without_types", "min_degree"}
# The wikis whose labels Wikidata keeps under another code.
LABEL_LANGUAGES = {"simple": "en", "no": "nb", "als": "gsw", "zh-yue": "yue", "zh-min-nan": "nan"}
LABEL_LANGUAGES |= {"zh-classical": "lzh", "be-x-old": "be-tarask", "bat-smg": "sgs", "fiu-vro": "vro"}

Item = Annotated[str, Field(pattern=r"^Q\d+$")]
Property = Annotated[str, Field(pattern=r"^P\d+$")]


class GraphSettings(Section):
    path: str | None = None
    format: Format | Literal["wikidata"] | None = None
    columns: list[str] | dict[str, str] | None = None
    subset: str | None = None
    benchmark: str | None = None
    descriptions: Literal["source", "article"] = "source"

    date: Date = "latest"
    compression: Literal["bz2", "gz"] = "bz2"
    language: str | None = Field(default=None, pattern=r"^[a-z]+(-[a-z0-9]+)*$")
    wiki: str | None = Field(default=None, pattern=WIKI)
    items: Literal["with_article", "in_corpus", "all"] = "with_article"
    properties: Annotated[list[Property] | None, Listed] = None
    without_properties: Annotated[list[Property], Listed] = Field(default_factory=list)
    types: Annotated[list[Item] | None, Listed] = None
    without_types: Annotated[list[Item], Listed] = Field(default_factory=list)
    min_degree: int = Field(default=0, ge=0)

    @property
    def is_given(self) -> bool:
        return bool(self.path or self.benchmark or self.format == "wikidata")

    @property
    def wiki_name(self) -> str:
        language = self.language or "en"
        code = next((wiki for wiki, label in LABEL_LANGUAGES.items() if label == language != "en"), language)
        return self.wiki or f"{code.replace('-', '_')}wiki"

    @property
    def language_code(self) -> str:
        code = self.wiki_name.removesuffix("wiki").replace("_", "-")
        return self.language or LABEL_LANGUAGES.get(code, code)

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
