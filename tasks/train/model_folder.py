"""The step that takes in a model that was trained elsewhere."""

import shutil
from functools import partial
from pathlib import Path

from kgmodels.errors import BadInput
from kgmodels.persistence import read_card
from tasks.core.step import MANIFEST, Step, StepContext
from tasks.core.workspace import Workspace
from tasks.fetch.local import fingerprint, list_files

MODEL_FILES = (".json", ".safetensors", ".parquet", ".txt", ".model")


def folder_step(model: str, folder: str, workspace: Workspace, examples: Step | None) -> Step:
    """Stands in for a training. With `examples`, the model must have been trained on exactly those."""
    found = list_files(folder, "folder")
    files = [file for file in found if file.suffix in MODEL_FILES and file.name != MANIFEST]
    listing = [fingerprint(file, workspace) | {"name": file.relative_to(folder).as_posix()} for file in files]
    inputs = {"examples": examples} if examples else {}
    return Step("train", model, 1, {"files": listing}, inputs, partial(_take_back, Path(folder), files))


def _take_back(folder: Path, files: list[Path], context: StepContext) -> None:
    card = read_card(folder)
    if (
        "examples" in context.inputs
        and card["bundle"]["examples"] != context.inputs["examples"].manifest.digest
    ):
        raise BadInput(
            f"{folder} was trained on other examples than this recipe makes, so it may have seen the test "
            "data. "
            f"Use the sources and settings of run {card['bundle']['run']}, which `kgloom lineage --against` "
            "compares."
        )
    for file in files:
        (target := context.out / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    context.facts.update(card["training"])
