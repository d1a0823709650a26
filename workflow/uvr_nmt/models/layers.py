"""Encoder and decoder layers. B is sentences, S source and T target positions."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from uvr_nmt.kernels import has_kernels
from uvr_nmt.models.architecture import Architecture

FIRST_STEPS = 24  # that a new cache has room for
# Not cuDNN's, which takes up to a second to plan for each new shape. Ours seldom come twice.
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


def attend(query: Tensor, key_value: Tensor, visible: Tensor, heads: int, p: float) -> Tensor:
    """Queries [B, Q, width] attend to keys and values [B, K or more, 2 × width].

    `visible` [B or 1, Q or 1, K] says which of the first K each query sees.
    """
    if has_kernels(query) and p == 0:
        return _cpu_attention()(query, key_value, visible, heads)
    key, value = (
        key_value[:, : visible.shape[2]].unflatten(2, (2, heads, -1)).permute(2, 0, 3, 1, 4)
    )
    query = query.unflatten(2, (heads, -1)).transpose(1, 2)
    with nullcontext() if query.is_cpu else sdpa_kernel(GPU_ATTENTION):
        mixed = F.scaled_dot_product_attention(query, key, value, visible[:, None], p)
    return mixed.transpose(1, 2).flatten(2)


@cache
def _cpu_attention() -> Callable[..., Tensor]:
    from uvr_nmt.kernels.attention import attention

    return attention


@dataclass
class Cache:
    """One attention's keys and values, as [B, positions, 2 × width], of which `used` are filled."""

    key_value: Tensor | None = None
    used: int = 0

    def append(self, new: Tensor) -> Tensor:
        start, self.used = self.used, self.used + new.shape[1]
        if self.key_value is None or self.used > self.key_value.shape[1]:
            old, room = self.key_value, max(2 * self.used, FIRST_STEPS * new.shape[1])
            self.key_value = new.new_empty(len(new), room, new.shape[2])
            if old is not None:
                self.key_value[:, :start] = old[:, :start]
        self.key_value[:, start : self.used] = new
        return self.key_value


class Attention(nn.Module):
    """Self-attention, or attention to `memory` if that is given."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.heads = architecture.heads
        self.dropout = architecture.attention_dropout
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(
        self, x: Tensor, visible: Tensor, memory: Tensor | None = None, cache: Cache | None = None
    ) -> Tensor:
        if cache is None:
            key_value = self.key_value(x if memory is None else memory)
        elif memory is None:
            key_value = cache.append(self.key_value(x))
        else:
            if cache.key_value is None:
                cache.key_value = self.key_value(memory)
            key_value = cache.key_value
        p = self.dropout if self.training else 0
        return self.output(attend(self.query(x), key_value, visible, self.heads, p))


class FeedForward(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.expand = nn.Linear(architecture.width, architecture.feed_forward)
        self.output = nn.Linear(architecture.feed_forward, architecture.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.expand(x).relu())


class Layer(nn.Module):
    """An encoder layer or, with cross-attention, a decoder layer."""

    def __init__(self, architecture: Architecture, cross: bool) -> None:
        super().__init__()
        self.pre_norm = architecture.pre_norm
        self.dropout = architecture.dropout
        self.self_attention = Attention(architecture)
        self.self_norm = nn.LayerNorm(architecture.width)
        if cross:
            self.cross_attention = Attention(architecture)
            self.cross_norm = nn.LayerNorm(architecture.width)
        self.feed_forward = FeedForward(architecture)
        self.feed_forward_norm = nn.LayerNorm(architecture.width)

    def forward(
        self,
        x: Tensor,
        visible: Tensor,
        memory: Tensor | None = None,
        memory_visible: Tensor | None = None,
        caches: tuple[Cache, Cache] | tuple[None, None] = (None, None),
    ) -> Tensor:
        x = self.residual(
            x, self.self_norm, lambda x: self.self_attention(x, visible, None, caches[0])
        )
        if memory is not None:
            x = self.residual(
                x,
                self.cross_norm,
                lambda x: self.cross_attention(x, memory_visible, memory, caches[1]),
            )
        return self.residual(x, self.feed_forward_norm, self.feed_forward)

    def residual(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + dropout(sublayer(norm(x)), self.dropout, self.training)
        return norm(x + dropout(sublayer(x), self.dropout, self.training))
