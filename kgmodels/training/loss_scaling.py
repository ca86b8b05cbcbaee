"""Dynamic loss scaling, which keeps small gradients from vanishing in fp16 (Micikevicius et al. 2018)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

INITIAL_SCALE = 2.0**16
MAX_SCALE = 2.0**24
GROWTH_INTERVAL = 2000


# torch's GradScaler decides for each optimiser apart, so it could step a sparse table and skip the encoder.
# It also fails in a process that had no micro-batch.
@dataclass
class LossScale:
    """The factor on the loss. It halves after an overflow, and doubles after many steps without one."""

    factor: float = INITIAL_SCALE
    good_steps: int = 0

    def unscale(self, parameters: Sequence[nn.Parameter]) -> bool:
        """Divide dense and sparse gradients by the factor, and adapt it. Return whether all are finite."""
        gradients = [weight.grad for weight in parameters if weight.grad is not None]
        values = [gradient._values() if gradient.is_sparse else gradient for gradient in gradients]
        largest = nn.utils.get_total_norm([value for value in values if value.numel()], math.inf)
        if not math.isfinite(largest.item()):
            self.factor, self.good_steps = self.factor / 2, 0
            return False
        with torch.no_grad():
            for value in values:
                value.div_(self.factor)
        self.good_steps += 1
        if self.good_steps == GROWTH_INTERVAL:
            self.factor, self.good_steps = min(2 * self.factor, MAX_SCALE), 0
        return True
