"""The recipes and the sample wiki that ship with the package."""

from pathlib import Path

from kgmodels.errors import BadInput, nearest

DEFAULT_MODEL = "fusion"
RECIPES = Path(__file__).parent / "builtin"
SAMPLE = Path(__file__).parents[1] / "sample" / "wiki.xml.bz2"
SAMPLE_NAME = "kgloom:sample"
"""Stands for the sample in a recipe, so that a copy of the demo works from any folder."""


def built_in_recipes() -> dict[str, str]:
    """Each recipe's name and summary, which is its first line."""
    return {
        file.stem: file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        for file in sorted(RECIPES.glob("*.yaml"))
    }


def recipe_file(name: str) -> Path:
    names = built_in_recipes()
    if name in names:
        return RECIPES / f"{name}.yaml"
    if not Path(name).is_file():
        raise BadInput(f"'{name}' is neither a built-in recipe nor a file. {nearest(name, names)}")
    return Path(name)
