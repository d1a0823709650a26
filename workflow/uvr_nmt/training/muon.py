"""Muon (Jordan et al., 2024): momentum, with each matrix's step made nearly orthogonal.

torch's own takes one matrix at a time, and always in bf16, which many CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ, ROUNDS = (3.4445, -4.7750, 2.0315), 5
ADAM_RMS = 0.2  # steps are scaled to this, so that Adam's rate and decay carry over


class Muon(torch.optim.Optimizer):
    def __init__(
        self, matrices: Iterable[Tensor], rate: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": rate, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]  # which stands for its group
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, 1 - MOMENTUM)
            steps = orthogonalise(gradients.lerp_(momentum, MOMENTUM), self.dtype)
            size = rate * ADAM_RMS * max(matrices[0].shape) ** 0.5
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
            torch._foreach_add_(matrices, steps.to(gradients.dtype).unbind(), alpha=-size)


def orthogonalise(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values of each of [matrices, rows, columns] near 1."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT, dtype).mT
    a, b, c = NEWTON_SCHULZ
    x = (x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp_min(1e-7)).to(dtype)
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
