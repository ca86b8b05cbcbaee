"""The recipes and the sample wiki that ship with the package."""

import os
from pathlib import Path

from kgmodels.errors import BadInput, nearest

DEFAULT_MODEL = "fusion"
RECIPES = Path(__file__).parent / "builtin"
SAMPLE = Path(__file__).parents[1] / "sample" / "wiki.xml.bz2"
SAMPLE_NAME = "kgloom:sample"
"""Stands for the sample in a recipe, so that a copy of the demo works from any folder."""


def built_in_recipes() -> dict[str, str]:
    """Return each built-in recipe's summary, which is its first line, by name."""
    return {
        file.stem: file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        for file in sorted(RECIPES.glob("*.yaml"))
    }


def recipe_file(name: str) -> Path:
    """Return the file of a built-in recipe, or else the file that `name` names."""
    names = built_in_recipes()
    if name in names:
        return RECIPES / f"{name}.yaml"
    if not os.path.isfile(name):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
        raise BadInput(f"'{name}' is neither a built-in recipe nor a file. {nearest(name, names)}")
    return Path(name)
