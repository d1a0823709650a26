"""Dropout and attention, each by the fastest means that its device has."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from uvr_nmt.models.kernels import has_kernels

# cuDNN's attention is left out. It plans for up to a second for each shape, and ours seldom repeat.
GPU_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_bits = np.random.SFC64(0)  # the source of dropout on a CPU


def seed_dropout(seed: np.random.SeedSequence, device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.manual_seed(int(seed.generate_state(1)[0]))
    else:
        _bits.state = np.random.SFC64(seed).state


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    if not training or p == 0:
        return x
    if not x.is_cpu:
        return F.dropout(x, p)
    # On a CPU, torch draws one random number for each element. One for every eight is enough,
    # at the price of rounding p to a multiple of 1/256.
    dropped = round(p * 256)
    noise = _bits.random_raw((x.numel() + 7) // 8).view(np.uint8)[: x.numel()]
    keep = torch.from_numpy((noise >= dropped).view(np.uint8)).view(x.shape)
    return x * keep.to(x.dtype).mul_(256 / (256 - dropped))


def attend(
    query: Tensor, key_value: Tensor, attention_mask: Tensor, heads: int, p: float
) -> Tensor:
    """Queries [B, Q, width] attend to keys and values [B, K or more, 2 × width].

    `attention_mask` [B or 1, Q or 1, K] says which of the first K each query sees.
    """
    if has_kernels(query) and p == 0:
        return _cpu_attention()(query, key_value, attention_mask, heads)
    key, value = (
        key_value[:, : attention_mask.shape[2]].unflatten(2, (2, heads, -1)).permute(2, 0, 3, 1, 4)
    )
    query = query.unflatten(2, (heads, -1)).transpose(1, 2)
    with nullcontext() if query.is_cpu else sdpa_kernel(GPU_ATTENTION):
        mixed = F.scaled_dot_product_attention(query, key, value, attention_mask[:, None], p)
    return mixed.transpose(1, 2).flatten(2)


@cache
def _cpu_attention() -> Callable[..., Tensor]:
    from uvr_nmt.models.kernels.attention import attention

    return attention
