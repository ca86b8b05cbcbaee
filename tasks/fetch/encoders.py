"""Fetching an encoder: its revision, its weights, and a tokenizer that workers load without transformers."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import disable_progress_bars

from kgmodels.errors import BadInput
from kgmodels.text.encoder_files import POOLING_FILE, first_position, read_config, read_tokenizer
from tasks.core.step import Step, StepContext, hash_json
from tasks.core.workspace import Workspace
from tasks.fetch.local import fingerprint

WEIGHTS = "model*.safetensors"
PATTERNS = ["*.json", "*.txt", "*.model", POOLING_FILE, WEIGHTS]


@dataclass(frozen=True)
class EncoderSource:
    name: str
    revision: str
    """The hub's commit, or a hash of a local folder's files."""
    folder: Path
    on_hub: bool

    @property
    def has_weights(self) -> bool:
        return any(self.folder.glob(WEIGHTS))

    def download(self) -> Path:
        # Even with the weights at hand: another program may have fetched them without the tokenizer.
        if self.on_hub:
            with disable_progress_bars() if self.has_weights else nullcontext():
                snapshot_download(self.name, revision=self.revision, allow_patterns=PATTERNS)
        if not self.has_weights:
            raise BadInput(
                f"The encoder {self.name} has no model.safetensors, and pickled weights are never loaded. "
                "Save it again with transformers' save_pretrained, and name that folder."
            )
        return self.folder


def resolve_encoder(name: str, workspace: Workspace) -> EncoderSource:
    folder = Path(name)
    if folder.is_absolute():
        if not (folder / "config.json").is_file():
            raise BadInput(f"encoder: {name} has no config.json. Name a folder written by save_pretrained.")
        files = sorted(file for pattern in PATTERNS for file in folder.glob(pattern))
        return EncoderSource(name, hash_json([fingerprint(file, workspace) for file in files]), folder, False)
    try:
        snapshot = Path(hf_hub_download(name, "config.json")).parent
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError) as error:
        raise BadInput(
            f"encoder: '{name}' is not a local folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the spelling and the connection."
        ) from error
    return EncoderSource(name, snapshot.name, snapshot, True)


def encoder_step(source: EncoderSource) -> Step:
    settings = {"name": source.name if source.on_hub else None, "revision": source.revision}
    return Step("fetch", "encoder", 1, settings, {}, partial(_build, source))


def _build(source: EncoderSource, context: StepContext) -> None:
    try:
        config = read_config(source.folder)
        tokenizer = read_tokenizer(source.download())
    except (OSError, ValueError) as error:
        raise BadInput(f"encoder: {source.name} cannot be loaded: {error}") from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise BadInput(f"encoder: {source.name} has no vocabulary. Save its tokenizer into the same folder.")
    tokenizer.backend_tokenizer.save(str(context.out / "tokenizer.json"))
    context.facts["revision"] = source.revision
    context.facts["positions"] = config.max_position_embeddings - first_position(config)
    context.facts["ends"] = [tokenizer.cls_token_id, tokenizer.sep_token_id]
