"""A trainable table of word vectors, for models that read text without a Transformer."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

VECTORS, TOKENIZER = "words.safetensors", "tokenizer.json"


class WordTable(nn.Module):
    """Word vectors with sparse gradients, and their tokenizer."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        vectors = load_file(folder / VECTORS)["vectors"].clone()
        self.words = nn.Embedding.from_pretrained(vectors, freeze=False, sparse=True)
        self.width: int = vectors.shape[1]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Look up word ids [B, N], giving vectors [B, N, D] that are zero at padding."""
        # Each word is looked up once, which keeps the sparse gradient short.
        distinct, indices = ids.unique(return_inverse=True)
        return nn.functional.embedding(indices, self.words(distinct)) * mask[..., None]

    def mean(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the mean vector [B, D] of word ids [B, N], without building their vectors [B, N, D]."""
        distinct, indices = ids.unique(return_inverse=True)
        vectors = self.words(distinct)
        shares = (mask / mask.sum(dim=1, keepdim=True).clamp(min=1)).to(vectors)
        return nn.functional.embedding_bag(indices, vectors, mode="sum", per_sample_weights=shares)

    def reduce(self, width: int) -> None:
        """Replace the vectors by their first `width` principal components, which are centred."""
        vectors = self.words.weight.detach()
        centred = vectors - vectors.mean(dim=0)
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.flip(1)[:, :width]
        # An axis's sign is arbitrary, and every process must choose the same.
        axes = axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()
        self.words = nn.Embedding.from_pretrained(centred @ axes.to(centred), freeze=False, sparse=True)
        self.width = width

    def rescale(self, deviation: float) -> None:
        """Multiply the vectors so that their numbers have this standard deviation. No cosine changes."""
        vectors = self.words.weight.detach()
        vectors *= deviation / (float(vectors.std(correction=0)) or deviation)

    def save(self, folder: Path) -> None:
        """Write the vectors and the tokenizer."""
        folder.mkdir(parents=True, exist_ok=True)
        save_file({"vectors": self.words.weight.detach()}, folder / VECTORS)
        self.tokenizer.save(str(folder / TOKENIZER))


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """Average vectors [B, N, D] where the mask [B, N] is true, giving [B, D]. An empty text gives zeros."""
    return (vectors * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)
