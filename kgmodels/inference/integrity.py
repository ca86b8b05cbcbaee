"""Finds the damaged files of a model folder before any answer is computed from them."""

import hashlib
import json
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open

from kgmodels.errors import BadInput

CHECKSUMS = "checksums.json"
# A run's manifest lists its folder's files in the same form.
REMEDIES = {
    "manifest.json": "Run the recipe again to rebuild it, or copy the folder again if this is a copy.",
    CHECKSUMS: f"Copy or export the model again. If you changed the file on purpose, delete {CHECKSUMS}.",
}
# The files that answers are computed from. model.json is not among them, since it may gain fields.
PATTERNS = ("*.safetensors", "config.json", "tokenizer*.json", "part-*.parquet")
BLOCK_BYTES = 1 << 16


def _is_checked(name: str) -> bool:
    return any(map(Path(name).match, PATTERNS))


def _checked_files(folder: Path) -> list[str]:
    files = [*folder.glob("*"), *folder.glob("*/*"), *folder.glob("encoder/*/*")]
    names = (file.relative_to(folder).as_posix() for file in files if file.is_file())
    return sorted(name for name in names if _is_checked(name))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_checksums(folder: Path) -> None:
    """Record the checksums of a model folder's weights, tables and tokenizer."""
    files = {name: {"sha256": _sha256(folder / name)} for name in _checked_files(folder)}
    (folder / CHECKSUMS).write_text(json.dumps({"files": files}, indent=1), encoding="utf-8")


def verify_folder(folder: Path) -> None:
    """Check a model folder's weights, tables and tokenizer.

    Files are compared with their recorded checksums. In a folder without any, each must be well formed.

    Raises:
        BadInput: A file is missing or damaged. The message names it, and the remedy.
    """
    listings = [listing for listing in REMEDIES if (folder / listing).is_file()]
    for listing in listings:
        if damaged := _first_mismatch(folder, listing):
            raise BadInput(f"{folder / damaged} is missing or damaged. {REMEDIES[listing]}")
    for name in () if listings else _checked_files(folder):
        if not _is_well_formed(folder / name):
            raise BadInput(f"{folder / name} is damaged. Copy or export the model again.")


def _first_mismatch(folder: Path, listing: str) -> str | None:
    try:
        files = json.loads((folder / listing).read_bytes())["files"]
        checksums = {name: entry["sha256"] for name, entry in files.items() if _is_checked(name)}
    except (ValueError, KeyError, TypeError, AttributeError):
        return listing
    for name, checksum in checksums.items():
        if not (folder / name).is_file() or _sha256(folder / name) != checksum:
            return name
    return None


def _is_well_formed(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".parquet":
            pq.ParquetFile(path).read().validate(full=True)
        else:
            with safe_open(path, "np"):
                return not _weights_are_all_zero(path)
    except PermissionError:
        raise
    except (ValueError, OSError, pa.ArrowException, SafetensorError):
        return False
    return True


def _weights_are_all_zero(path: Path) -> bool:
    """Whether a safetensors file has data after its header, and nothing but zeros there."""
    with path.open("rb") as file:
        start = file.seek(8 + int.from_bytes(file.read(8), "little"))
        blocks = iter(partial(file.read, BLOCK_BYTES), b"")
        return not any(map(any, blocks)) and file.tell() > start
