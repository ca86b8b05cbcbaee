"""Chooses the commit of an encoder on the Hugging Face Hub.

The commit goes into cache keys. If a new one has the same weights, configuration and tokenizer as one that
the workspace has used, that earlier commit is kept, so a changed README retrains nothing.
"""

from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, RepoFile, hf_hub_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    HfHubHTTPError,
    HFValidationError,
    RevisionNotFoundError,
)

from kgmodels.errors import BadInput
from kgmodels.text.encoder_files import POOLING_FILE
from tasks.core.checksums import hash_json
from tasks.core.step import MANIFEST, Manifest
from tasks.core.workspace import Workspace, read_intact, write_json

USED_FILES = (
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "token*.json",
    "*_tokens*.json",
    "*vocab*.json",
    "*vocab*.txt",
    "merges.txt",
    "*.model",
)


def find_snapshot(name: str, workspace: Workspace) -> Path:
    """Return the folder of `name` or `name@revision` in the Hub's cache. The folder's name is the commit.

    A full commit id that is in the cache needs no network. Otherwise the Hub is asked once, and the cache
    serves if it cannot be reached.
    """
    repository, at, revision = name.partition("@")
    if at and not revision:
        raise BadInput(f"encoder: '{name}' ends in @. Add a commit, a tag or a branch, or leave the @ out.")
    try:
        snapshot = _snapshot(repository, revision or None)
    except RevisionNotFoundError as error:
        raise BadInput(
            f"encoder: {repository} has no revision '{revision}'. After the @, give a commit, tag or branch."
        ) from error
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError) as error:
        raise BadInput(
            f"encoder: '{name}' is not a local folder, and could not be fetched from the Hugging Face Hub "
            f"({type(error).__name__}). Check the spelling and the connection."
        ) from error
    if earlier := _equivalent_commit(repository, snapshot.name, workspace):
        with suppress(EntryNotFoundError, HfHubHTTPError):
            return _snapshot(repository, earlier)
    return snapshot


def _snapshot(repository: str, revision: str | None) -> Path:
    return Path(hf_hub_download(repository, "config.json", revision=revision)).parent


def _equivalent_commit(repository: str, commit: str, workspace: Workspace) -> str | None:
    """Return another commit with the same used files, if the workspace has used that one and not this."""
    used = _used_commits(repository, workspace)
    if not used or commit in used:
        return None
    memo = workspace.root / "listings" / f"{hash_json([repository, commit])}.json"
    if (earlier := read_intact(memo, str)) in used:
        return earlier
    files = _file_ids(repository, commit)
    earlier = next((other for other in used if files and _file_ids(repository, other) == files), None)
    if earlier and workspace.is_writable:
        write_json(workspace.folder("listings") / memo.name, earlier)
    return earlier


def _used_commits(repository: str, workspace: Workspace) -> list[str]:
    """Return the commits that the workspace has fetched, the latest first."""
    manifests = filter(
        None, (read_intact(file, Manifest) for file in workspace.root.glob(f"stages/fetch/*/{MANIFEST}"))
    )
    fetched = [
        found for found in manifests if (found.name, found.settings.get("name")) == ("encoder", repository)
    ]
    fetched.sort(key=lambda found: found.origin.get("started", ""), reverse=True)
    return list(dict.fromkeys(found.settings["revision"] for found in fetched))


def _file_ids(repository: str, commit: str) -> dict[str, tuple[str, str | None]] | None:
    """Return the content hashes of the files that kgloom reads, or None if the Hub does not list them."""
    try:
        entries = list(HfApi().list_repo_tree(repository, revision=commit, recursive=True))
    except (
        Exception
    ):  # Offline, or the commit is gone. The client's network errors share no other base class.
        return None
    return {
        entry.path: (entry.blob_id, entry.lfs.sha256 if entry.lfs else None)
        for entry in entries
        if isinstance(entry, RepoFile) and _is_used(entry.path)
    }


def _is_used(path: str) -> bool:
    return path == POOLING_FILE or ("/" not in path and any(fnmatch(path, pattern) for pattern in USED_FILES))
