"""Encoder and decoder layers. B is sentences, S source and T target positions."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.operations import attend, dropout

FIRST_STEPS = 24  # decoding steps that a new cache has room for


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
        self,
        x: Tensor,
        attention_mask: Tensor,
        memory: Tensor | None = None,
        cache: Cache | None = None,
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
        return self.output(attend(self.query(x), key_value, attention_mask, self.heads, p))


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
        attention_mask: Tensor,
        memory: Tensor | None = None,
        memory_mask: Tensor | None = None,
        caches: tuple[Cache, Cache] | tuple[None, None] = (None, None),
    ) -> Tensor:
        x = self.residual(
            x, self.self_norm, lambda x: self.self_attention(x, attention_mask, None, caches[0])
        )
        if memory is not None:
            x = self.residual(
                x,
                self.cross_norm,
                lambda x: self.cross_attention(x, memory_mask, memory, caches[1]),
            )
        return self.residual(x, self.feed_forward_norm, self.feed_forward)

    def residual(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + dropout(sublayer(norm(x)), self.dropout, self.training)
        return norm(x + dropout(sublayer(x), self.dropout, self.training))
