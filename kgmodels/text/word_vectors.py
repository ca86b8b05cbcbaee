"""A trainable table of word vectors, for models that read text without a Transformer."""

from pathlib import Path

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

    def save(self, folder: Path) -> None:
        """Write the vectors and the tokenizer."""
        folder.mkdir(parents=True, exist_ok=True)
        save_file({"vectors": self.words.weight.detach()}, folder / VECTORS)
        self.tokenizer.save(str(folder / TOKENIZER))


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """Average vectors [B, N, D] where the mask [B, N] is true, giving [B, D]. An empty text gives zeros."""
    return (vectors * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)
