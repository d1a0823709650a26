"""The output projection and label-smoothed cross-entropy, as one operation."""

from typing import Any

import torch
from torch import Tensor

from uvr_nmt.models.kernels import has_kernels
from uvr_nmt.util.devices import compute_dtype

# Logits held at once. A CPU is fastest while they stay in its cache.
CPU_LOGITS, GPU_LOGITS = 1 << 22, 1 << 28
MIN_CHUNK_ROWS = 512  # each chunk also adds to the whole weight gradient


def smoothed_cross_entropy(
    states: Tensor, weight: Tensor, targets: Tensor, smoothing: float, r_drop: float = 0
) -> Tensor:
    """`F.cross_entropy(states @ weight.T, targets, reduction="sum", label_smoothing=smoothing)`.

    The [tokens, vocabulary] logits are most of a small model's work. Here each chunk of them is
    made, passed over once by softmax, and turned into gradients at once.

    With `r_drop`, rows 2i and 2i + 1 are two runs on one token, and α/2 · (KL(p‖q) + KL(q‖p)) of
    their predictions is added (Liang et al., 2021).
    """
    dtype = compute_dtype(states)
    with torch.autocast(states.device.type, enabled=False):
        options = smoothing, r_drop, dtype, torch.is_grad_enabled()
        return _Loss.apply(states, weight, targets, *options)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        targets: Tensor,
        smoothing: float,
        r_drop: float,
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

        rows = max(MIN_CHUNK_ROWS, (CPU_LOGITS if states.is_cpu else GPU_LOGITS) // vocabulary)
        rows -= rows % 2  # so that no chunk ends between a token's two runs
        for x, ids in zip(states.to(dtype).split(rows), targets.split(rows), strict=True):
            gold = torch.arange(len(x), device=x.device), ids
            logits = x @ low_weight.T
            loss += smoothing * logits[gold].sum(dtype=wide)
            gap = logits[::2] - logits[1::2] if r_drop else None
            p = _softmax(logits)
            gold_p = p[gold].to(wide)
            loss -= gold_p.clamp_min(torch.finfo(p.dtype).tiny).log().sum()
            if gap is not None:
                loss += _add_disagreement(p, gap, r_drop / 2)
                gold_p = p[gold].to(wide)
            if differentiate:
                p[gold] = (gold_p - (1 - smoothing)).to(p.dtype)  # scatter_ would copy all of p
                grad = p.to(dtype)
                state_gradients.append(grad @ low_weight)
                weight_gradient += grad.T @ x
        if differentiate:
            ctx.gradients = torch.cat(state_gradients) - smoothing * mean_weight, weight_gradient
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        state_gradient, weight_gradient = ctx.gradients
        return state_gradient * scale, weight_gradient * scale, None, None, None, None, None


def _add_disagreement(both: Tensor, gap: Tensor, weight: float) -> Tensor:
    """`weight` · (KL(p‖q) + KL(q‖p)), whose gradient in the logits is added to `both` in place.

    The sum is (p − q) · gap, where `gap` is p's logits less q's: the normalisers cancel.
    """
    p, q = both[::2], both[1::2]
    difference, p_gap, q_gap = p - q, p * gap, q * gap
    p_mean, q_mean = p_gap.sum(1, keepdim=True), q_gap.sum(1, keepdim=True)
    p.add_(p_gap.addcmul_(p, p_mean, value=-1).add_(difference), alpha=weight)
    q.sub_(q_gap.addcmul_(q, q_mean, value=-1).add_(difference), alpha=weight)
    return weight * (p_mean - q_mean).sum(dtype=torch.promote_types(p.dtype, torch.float32))


def _softmax(logits: Tensor) -> Tensor:
    """Softmax along each row, which may overwrite the logits."""
    if has_kernels(logits):
        from uvr_nmt.models.kernels.softmax import softmax_

        return softmax_(logits)
    # Small probabilities underflow in fp16, though not in bf16.
    return logits.softmax(1, dtype=torch.float32 if logits.dtype == torch.float16 else None)
