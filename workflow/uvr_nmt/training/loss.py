"""The output projection and label-smoothed cross-entropy, as one operation."""

from typing import Any

import torch
from torch import Tensor

from uvr_nmt.hardware import compute_dtype

# Logits held at once. A CPU is fastest while they stay in its cache.
CHUNK_LOGITS = {"cpu": 1 << 22, "cuda": 1 << 28}
MIN_CHUNK_ROWS = 512  # each chunk also adds to the whole weight gradient


def smoothed_cross_entropy(
    states: Tensor, weight: Tensor, targets: Tensor, smoothing: float
) -> Tensor:
    """`F.cross_entropy(states @ weight.T, targets, reduction="sum", label_smoothing=smoothing)`.

    The [tokens, vocabulary] logits are most of a small model's work. Here each chunk of them is
    made, passed over once by softmax, and turned into gradients at once.
    """
    dtype = compute_dtype(states)
    with torch.autocast(states.device.type, enabled=False):
        return _Loss.apply(states, weight, targets, smoothing, dtype, torch.is_grad_enabled())


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        targets: Tensor,
        smoothing: float,
        dtype: torch.dtype,
        differentiate: bool,
    ) -> Tensor:
        vocabulary = len(weight)
        wide = torch.promote_types(weight.dtype, torch.float32)  # for sums
        low_weight = weight.to(dtype)
        # The uniform part of the target touches every logit equally, so it needs only means.
        mean_weight, sum_states = weight.mean(0, dtype=wide), states.sum(0, dtype=wide)
        loss = -smoothing * (sum_states @ mean_weight)
        state_gradients = []
        weight_gradient = (sum_states * (-smoothing / vocabulary)).repeat(vocabulary, 1)

        rows = max(MIN_CHUNK_ROWS, CHUNK_LOGITS[states.device.type] // vocabulary)
        for x, gold in zip(states.to(dtype).split(rows), targets.split(rows), strict=True):
            gold = gold[:, None]
            logits = x @ low_weight.T
            # Small probabilities underflow in fp16, though not in bf16.
            p = logits.softmax(1, dtype=torch.float32 if dtype == torch.float16 else dtype)
            gold_p = p.gather(1, gold).to(wide)
            loss -= gold_p.clamp_min(torch.finfo(p.dtype).tiny).log().sum()
            loss += smoothing * logits.gather(1, gold).sum(dtype=wide)
            if differentiate:
                slope = p.scatter_(1, gold, (gold_p - (1 - smoothing)).to(p.dtype)).to(dtype)
                state_gradients.append(slope @ low_weight)
                weight_gradient += slope.T @ x
        if differentiate:
            ctx.gradients = torch.cat(state_gradients) - smoothing * mean_weight, weight_gradient
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        state_gradient, weight_gradient = ctx.gradients
        return state_gradient * scale, weight_gradient * scale, None, None, None, None
