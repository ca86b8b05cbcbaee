"""Loads a recipe: reads its YAML, resolves its paths and applies `--set`."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from flows.recipes.catalogue import SAMPLE, SAMPLE_NAME, recipe_file
from flows.recipes.schema import Recipe
from kgmodels.errors import BadInput
from tasks.core.settings import checked
from tasks.readers.compressed import decode_lines

PATH_KEYS = {("corpus", "path"), ("corpus", "titles"), ("graph", "path"), ("split", "hold_out")}
DATA = "$KGLOOM_DATA"


def load_recipe(name: str, assignments: Sequence[str] = ()) -> Recipe:
    file = recipe_file(name)
    with file.open("rb") as stream:
        values = _parse_yaml("".join(decode_lines(file, stream)), str(file))
    if not isinstance(values, dict):
        raise BadInput(f"{file} is not a recipe: expected `key: value` lines. See `kgloom recipes demo`.")
    values = _with_paths(values, file.parent.absolute())
    for assignment in assignments:
        _assign(values, assignment)
    # A section with nothing under it is null in YAML.
    return checked(Recipe, {key: value for key, value in values.items() if value is not None}, "")


def _parse_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except RecursionError as error:
        raise BadInput(f"{origin}: nested too deeply to be a recipe. See `kgloom recipes demo`.") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise BadInput(f"{origin}{place}: not valid YAML ({cause}). Check indentation and quotes.") from error


def _assign(values: dict[str, Any], assignment: str) -> None:
    dotted, equals, text = assignment.partition("=")
    keys = tuple(dotted.strip().split("."))
    if not equals or not all(keys):
        raise BadInput(f"--set {assignment}: expected KEY=VALUE, such as --set models.wklm.epochs=2.")
    # Other values stay text, which the schema converts: YAML would turn the language `no` into false.
    structured = text in ("", "null") or (text.startswith(("{", "[")) and keys not in PATH_KEYS)
    value = _parse_yaml(text, f"--set {dotted}") if structured else text
    for depth, key in enumerate(keys[:-1], start=1):
        if values.get(key) is None:
            values[key] = {}
        values = values[key]
        if not isinstance(values, dict):
            raise BadInput(
                f"--set {dotted}: {'.'.join(keys[:depth])} is a single value, with no keys under it."
            )
    values[keys[-1]] = _with_paths(value, Path.cwd(), keys)


def _with_paths(value: Any, base: Path, keys: tuple[str, ...] = ()) -> Any:
    """The value with its paths made absolute, relative to `base`."""
    if isinstance(value, dict) and len(keys) < 3:
        return {key: _with_paths(inner, base, (*keys, key)) for key, inner in value.items()}
    if not isinstance(value, str) or not value or "://" in value:
        return value
    if value == SAMPLE_NAME:
        return str(SAMPLE)
    if value.startswith(f"{DATA}/"):
        if not (folder := os.environ.get(DATA[1:])):
            raise BadInput(
                f"{'.'.join(keys)} is {value}, and that variable is not set. Set it to your data's folder."
            )
        value, base = value.removeprefix(f"{DATA}/"), Path(folder).expanduser().absolute()
    given = Path(value).expanduser() if value.startswith("~/") else Path(value)
    if keys in PATH_KEYS or keys[-1] == "path":
        is_pattern = glob.escape(value) != value and not (base / given).exists()
        return str((Path(glob.escape(str(base))) if is_pattern else base) / given)
    if keys[-1] in ("word_vectors", "folder", "vocabulary"):
        return str(base / given)
    # These take a folder or a published name.
    if keys[-1] in ("encoder", "spacy_model") and (value.startswith((".", "~")) or (base / given).is_dir()):
        return str(base / given)
    return value
