"""One face for the BERT and RoBERTa families."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from kgmodels.errors import BadInput

# RoBERTa and its kin count positions from just after the padding id.
ROBERTA_FAMILY = ("roberta", "xlm-roberta", "camembert")
FAMILIES = ("bert", "distilbert", *ROBERTA_FAMILY)
DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


def read_config(folder: Path) -> Any:
    from transformers import AutoConfig  # Slow to import, and checking a recipe does not need it.

    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type not in FAMILIES:
        raise BadInput(
            f"The encoder in {folder} is a '{config.model_type}' model. Choose one of these types: "
            f"{', '.join(FAMILIES)}."
        )
    return config


def read_size(folder: Path) -> tuple[int, int]:
    """Its width and its layers, without the seconds of importing transformers."""
    config = json.loads((folder / "config.json").read_bytes())
    return config.get("hidden_size") or config.get("dim", 768), config.get("num_hidden_layers") or config.get(
        "n_layers", 12
    )


def read_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def first_position(config: Any) -> int:
    return config.pad_token_id + 1 if config.model_type in ROBERTA_FAMILY else 0


class Encoder(nn.Module):
    """A pretrained masked language model and its tokenizer."""

    def __init__(self, folder: Path, dropout: float | None = None, attention: str = "sdpa") -> None:
        from transformers import AutoModelForMaskedLM
        from transformers.utils import logging

        super().__init__()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.config = read_config(folder)
        if dropout is not None:
            self.config.update({name: dropout for name in DROPOUTS if hasattr(self.config, name)})
        self.tokenizer = read_tokenizer(folder)
        self.network: Any = AutoModelForMaskedLM.from_pretrained(
            folder,
            config=self.config,
            dtype=torch.float32,
            use_safetensors=True,
            attn_implementation=attention,
            # By default, transformers downloads native kernels from the Hub once the model is on a GPU.
            use_kernels=False,
        )
        self.width: int = self.config.hidden_size
        self.positions: int = self.config.max_position_embeddings - first_position(self.config)

    @property
    def words(self) -> nn.Embedding:
        return self.network.get_input_embeddings()

    def segment_shift(self) -> Tensor | None:
        """What turns a word's vector into that of the second segment, for an encoder that has one."""
        segments = getattr(self.network.base_model.embeddings, "token_type_embeddings", None)
        has_two = segments is not None and segments.num_embeddings > 1
        return segments.weight[1] - segments.weight[0] if segments is not None and has_two else None

    def forward(self, vectors: Tensor, visible: Tensor, positions: Tensor | None = None) -> Tensor:
        """Last-layer vectors [B, N, H] for input vectors [B, N, H].

        `visible` [B, N or 1, N] says which nodes each node may attend to. `positions` [B, N] count from 0.
        """
        length = vectors.shape[1]
        if positions is None:
            positions = torch.arange(length, device=vectors.device)[None]
        # Additive, because transformers would add a boolean mask to the scores under eager attention.
        mask = torch.where(visible, 0.0, -torch.inf).to(vectors.dtype)[:, None].expand(-1, -1, length, -1)
        return self.network.base_model(
            inputs_embeds=vectors, attention_mask=mask, position_ids=positions + first_position(self.config)
        ).last_hidden_state

    def read(self, token_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Last-layer vectors [B, N, H] for plain text, given which of the tokens [B, N] are not padding."""
        return self(self.words(token_ids), attention_mask[:, None])

    def word_logits(self, vectors: Tensor) -> Tensor:
        """The pretrained head: [T, H] to [T, vocabulary]."""
        network = self.network
        if self.config.model_type == "distilbert":
            hidden = network.activation(network.vocab_transform(vectors))
            return network.vocab_projector(network.vocab_layer_norm(hidden))
        return network.cls(vectors) if self.config.model_type == "bert" else network.lm_head(vectors)

    def word_loss(self, vectors: Tensor, labels: Tensor) -> Tensor:
        logits = self.word_logits(vectors)
        # On a CPU, autocast's fp32 copy of these logits costs more than a small encoder does.
        with torch.autocast("cpu", enabled=False):
            return nn.functional.cross_entropy(logits, labels, reduction="none").float().sum()

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


class FrozenEncoder(nn.Module):
    """One that is not trained, and is loaded only if some text must be read: that takes seconds."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.width = read_size(folder)[0]

    @cached_property
    def loaded(self) -> Encoder:
        return Encoder(self.folder).requires_grad_(False).eval()

    def save(self, folder: Path) -> None:
        self.loaded.save(folder)
