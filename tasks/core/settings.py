"""The base of every recipe section, and how settings are checked."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from kgmodels.errors import BadInput, nearest

HOST = "127.0.0.1"
"""Where everything that kgloom starts listens."""
Schema = TypeVar("Schema")
Listed = BeforeValidator(
    lambda given: [part.strip() for part in given.split(",")] if isinstance(given, str) else given
)
"""Lets `--set` give a list as A,B."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """With dotted keys, as `--set` takes them."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def checked(schema: type[Schema], values: dict[str, Any], prefix: str) -> Schema:
    _refuse_unknown_keys(schema, values, prefix)
    try:
        return TypeAdapter(schema).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] in ("model_type", "dict_type"):
            cause = "expected `key: value` settings under it"
        raise BadInput(f"{key} cannot be {first['input']!r:.80}: {cause[0].lower()}{cause[1:]}.") from error


def _refuse_unknown_keys(schema: Any, values: dict[str, Any], prefix: str) -> None:
    if dataclasses.is_dataclass(schema):
        fields = {field.name: field.type for field in dataclasses.fields(schema)}
    else:
        fields = {name: field.annotation for name, field in schema.model_fields.items()}
    for key, value in values.items():
        if key not in fields:
            raise BadInput(f"Unknown setting '{prefix}{key}'. {nearest(str(key), fields)}")
        inner = fields[key]
        if isinstance(value, dict) and isinstance(inner, type) and issubclass(inner, BaseModel):
            _refuse_unknown_keys(inner, value, f"{prefix}{key}.")
