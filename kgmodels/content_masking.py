"""ConMask's two steps from a description to one vector. Padding never changes a result."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, normalize, pad

from kgmodels.words import mean_of_real

# As its padding and pooling work out, the authors' code looks at the words from 6 to 2 places back.
CODE_WINDOW = (6, 2)


def mask_weights(
    words: Tensor, real: Tensor, relation: Tensor, relation_real: Tensor, kind: str, window: int
) -> Tensor:
    """A weight [B, N] for each of the words [B, N, D], given the words [B, M, D] of a relation's name."""
    if kind == "code":
        products = (words @ mean_of_real(relation, relation_real)[..., None])[..., 0].float()
        return _looking_back(products, *CODE_WINDOW, 0.0).sigmoid() * real
    cosines = (words @ normalize(relation, dim=-1).mT).float() / words.norm(dim=-1, keepdim=True).clamp(
        min=1e-6
    )
    best = cosines.masked_fill(~relation_real[:, None], -1.0).amax(dim=-1)
    return (best if kind == "mwrw" else _looking_back(best, window, 0, -1.0)) * real


def _looking_back(values: Tensor, furthest: int, nearest: int, before_start: float) -> Tensor:
    padded = pad(values, (furthest, 0), value=before_start)
    return max_pool1d(padded, furthest - nearest + 1, stride=1)[:, : values.shape[1]]


class TargetFusion(nn.Module):
    """Three blocks of two sigmoid convolutions, batch normalisation, dropout and pooling."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        # A convolution of width 3 is a linear map of each word beside its two neighbours.
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(6))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width, momentum=0.1) for _ in range(3))
        self.dropout = nn.Dropout(dropout)
        for name, parameter in self.convolutions.named_parameters():
            bound = (1 / width) ** 0.5 if name.endswith("weight") else 0.0  # Xavier's, for a width of 3
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, words: Tensor, real: Tensor) -> Tensor:
        """[B, N, D] to [B, D]."""
        for block, norm in enumerate(self.norms):
            if block:
                words, real = _halved(words, real)
            # Only real words are convolved and normalised, end to end in one matrix.
            places = real.flatten().nonzero()[:, 0]
            if not len(places):
                return words.new_zeros(len(words), words.shape[-1])
            hidden = words.flatten(0, 1).index_select(0, places)
            follows = (places % real.shape[1] > 0)[:, None]
            for convolution in self.convolutions[2 * block : 2 * block + 2]:
                before, after = hidden.roll(1, 0) * follows, (hidden * follows).roll(-1, 0)
                hidden = convolution(torch.cat([before, hidden, after], dim=1)).sigmoid()
            hidden = self.dropout(norm(hidden.float()))
            words = hidden.new_zeros(real.numel(), hidden.shape[1]).index_copy(0, places, hidden)
            words = words.unflatten(0, real.shape)
        return mean_of_real(words, real)


def _halved(words: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    odd = real.shape[1] % 2
    words, real = pad(words, (0, 0, 0, odd)), pad(real, (0, odd))
    left, right = words.unflatten(1, (-1, 2)).unbind(dim=2)
    return torch.where(real[:, 1::2, None] & (right > left), right, left), real[:, ::2]
