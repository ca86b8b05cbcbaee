"""The base class of recipe sections, and the validation of settings."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from kgmodels.errors import BadInput, nearest

HOST = "127.0.0.1"
"""The address on which every server that kgloom starts listens."""
Schema = TypeVar("Schema")
Listed = BeforeValidator(
    lambda given: [part.strip() for part in given.split(",")] if isinstance(given, str) else given
)
"""Lets `--set` give a list as A,B."""


class Section(BaseModel):
    """A section of a recipe. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield nested settings under dotted keys, as `--set` takes them."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def checked(schema: type[Schema], values: dict[str, Any], prefix: str) -> Schema:
    """Validate a user's settings against a section or a dataclass. Errors name the key, after `prefix`."""
    _refuse_unknown_keys(schema, values, prefix)
    try:
        return _adapter(schema).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] in ("model_type", "dict_type"):
            cause = "expected `key: value` settings under it"
        elif first["type"] == "string_type" and isinstance(first["input"], int | float):
            cause = "expected text, so put it in quotes"
        raise BadInput(f"{key} cannot be {first['input']!r:.80}: {cause[0].lower()}{cause[1:]}.") from error


def known_keys(schema: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return stored settings without the keys, at any depth, that the schema does not know."""
    fields = _field_types(schema)
    return {
        key: known_keys(fields[key], value) if _is_section(fields[key], value) else value
        for key, value in values.items()
        if key in fields
    }


def _refuse_unknown_keys(schema: Any, values: dict[str, Any], prefix: str) -> None:
    fields = _field_types(schema)
    for key, value in values.items():
        if key not in fields:
            raise BadInput(f"Unknown setting '{prefix}{key}'. {nearest(str(key), fields)}")
        if _is_section(fields[key], value):
            _refuse_unknown_keys(fields[key], value, f"{prefix}{key}.")


def _field_types(schema: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(schema):
        return {field.name: field.type for field in dataclasses.fields(schema)}
    return {name: field.annotation for name, field in schema.model_fields.items()}


def _is_section(field_type: Any, value: Any) -> bool:
    return isinstance(value, dict) and isinstance(field_type, type) and issubclass(field_type, BaseModel)
