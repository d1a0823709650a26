"""Encoder and decoder layers. B is sentences, S source and T target positions, H heads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvr_nmt.models.architecture import Architecture

_bits = np.random.SFC64(0)  # the source of dropout on a CPU


def seed_dropout(seed: np.random.SeedSequence, device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.manual_seed(int(seed.generate_state(1)[0]))
    else:
        _bits.state = np.random.SFC64(seed).state


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    if not training or p == 0:
        return x
    if x.is_cuda:
        return F.dropout(x, p)
    # On a CPU, torch draws one random number for each element. One for every eight is enough,
    # at the price of rounding p to a multiple of 1/256.
    dropped = round(p * 256)
    noise = _bits.random_raw((x.numel() + 7) // 8).view(np.uint8)[: x.numel()]
    keep = torch.from_numpy((noise >= dropped).view(np.uint8)).view(x.shape)
    return x * keep.to(x.dtype).mul_(256 / (256 - dropped))


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, p: float) -> Tensor:
    """Attention on [B, H, positions, head width]; `bias` is -inf where a key is hidden."""
    if query.is_cuda:
        return F.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), p)
    # At sentence lengths, torch's fused CPU kernel trains ten times slower than this in bf16.
    scores = torch.add(bias.to(query.dtype), query @ key.mT, alpha=query.shape[-1] ** -0.5)
    # Softmax along short rows cannot use SIMD registers, but across many rows it can.
    weights = scores.flatten(0, 2).T.contiguous().softmax(0).T.contiguous().view_as(scores)
    return dropout(weights, p, training=True) @ value


@dataclass
class Cache:
    """One attention's keys and values so far, as [2, B, H, positions, head width]."""

    key_value: Tensor | None = None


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
        self, x: Tensor, bias: Tensor, memory: Tensor | None = None, cache: Cache | None = None
    ) -> Tensor:
        past = cache.key_value if cache else None
        if memory is not None and past is not None:
            key_value = past
        else:
            key_value = self.key_value(x if memory is None else memory)
            key_value = key_value.unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
            key_value = key_value.contiguous() if past is None else torch.cat([past, key_value], 3)
        if cache:
            cache.key_value = key_value
        query = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        key, value = key_value.unbind()
        mixed = attend(query, key, value, bias, self.dropout if self.training else 0)
        return self.output(mixed.transpose(1, 2).flatten(2))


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
        bias: Tensor,
        memory: Tensor | None = None,
        memory_bias: Tensor | None = None,
        caches: tuple[Cache, Cache] | tuple[None, None] = (None, None),
    ) -> Tensor:
        x = self.residual(
            x, self.self_norm, lambda x: self.self_attention(x, bias, None, caches[0])
        )
        if memory is not None:
            x = self.residual(
                x,
                self.cross_norm,
                lambda x: self.cross_attention(x, memory_bias, memory, caches[1]),
            )
        return self.residual(x, self.feed_forward_norm, self.feed_forward)

    def residual(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + dropout(sublayer(norm(x)), self.dropout, self.training)
        return norm(x + dropout(sublayer(x), self.dropout, self.training))
