"""Muon (Jordan et al., 2024): momentum with an orthogonalized update.

torch's implementation accepts only matrices and computes in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
"""Of the quintic iteration, from Jordan et al."""
_MOMENTUM = 0.95
"""From Jordan et al."""


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Move the singular values of `matrices` (N, R, C) towards 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        # A GPU spends its time starting operations, so weights of one shape share them. On a CPU that would
        # only take more memory.
        batches: dict[object, list[Any]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                batches[weight.shape if weight.is_cuda else id(weight)].append(weight)
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
        for weights in batches.values():
            gradients = [w.grad for w in weights]
            momenta = [self.state[w]["momentum"] for w in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            nesterov_momenta = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
            updates = orthogonalize_matrices(nesterov_momenta.flatten(2).to(self.dtype))
            # This scale gives the update AdamW's size, so that one rate serves both.
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(
                weights, updates.reshape(nesterov_momenta.shape).unbind(), alpha=-group["lr"] * size
            )
