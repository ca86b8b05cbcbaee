"""ConMask's content masking and target fusion, from a description to one vector. Padding changes nothing."""

from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool1d, max_pool2d, normalize, pad

from kgmodels.text.word_vectors import masked_mean

# As its padding and pooling work out, the authors' code looks at the words 6 to 2 positions back.
CODE_WINDOW = (6, 2)


def mask_weights(
    words: Tensor, mask: Tensor, relation: Tensor, relation_mask: Tensor, kind: str, window: int
) -> Tensor:
    """Return a weight [B, N] for each of the words [B, N, D], given a relation's name [B, M, D]."""
    if kind == "code":
        products = (words @ masked_mean(relation, relation_mask)[..., None])[..., 0].float()
        return _window_max(products, *CODE_WINDOW, 0.0).sigmoid() * mask
    projections = (words @ normalize(relation, dim=-1).mT).float()
    cosines = projections / words.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    best = cosines.masked_fill(~relation_mask[:, None], -1.0).amax(dim=-1)
    return (best if kind == "mwrw" else _window_max(best, window, 0, -1.0)) * mask


def _window_max(values: Tensor, furthest: int, nearest: int, before_start: float) -> Tensor:
    """Return, at each position, the maximum of the values from `furthest` to `nearest` positions back."""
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

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        """Fuse weighted words [B, N, D] into one vector [B, D]."""
        for block, norm in enumerate(self.norms):
            if block:
                words, mask = _max_pool(words, mask)
            for convolution in self.convolutions[2 * block : 2 * block + 2]:
                words = _convolve(words * mask[..., None], convolution).sigmoid()
            words = self.dropout(_batch_norm(words, mask, norm))
        return masked_mean(words.float(), mask)


def _convolve(words: Tensor, convolution: nn.Module) -> Tensor:
    # As an image one row high with its channels last, nothing is copied.
    kernel = convolution.get_parameter("weight").unflatten(1, (1, 3, -1)).permute(0, 3, 1, 2)
    image = conv2d(
        words[:, None].permute(0, 3, 1, 2), kernel, convolution.get_parameter("bias"), padding=(0, 1)
    )
    return image.permute(0, 2, 3, 1).squeeze(1)


def _batch_norm(words: Tensor, mask: Tensor, norm: nn.Module) -> Tensor:
    """Apply batch normalisation, with statistics that leave out the padding."""
    indices = mask.flatten().nonzero()[:, 0]
    if norm.training and len(indices) < 2:
        return words
    rows = words.flatten(0, 1)
    return rows.index_copy(0, indices, norm(rows.index_select(0, indices))).view_as(words)


def _max_pool(words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    image = words.masked_fill(~mask[..., None], -1e4)[:, None].permute(0, 3, 1, 2)
    return max_pool2d(image, (1, 2), ceil_mode=True).permute(0, 2, 3, 1).squeeze(1), mask[:, ::2]
