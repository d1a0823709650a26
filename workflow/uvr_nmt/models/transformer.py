"""The Transformer (Vaswani et al., 2017), with one embedding matrix for inputs and output."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvr_nmt.hardware import compute_dtype
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.fusion import VisualFusion
from uvr_nmt.models.layers import Attention, Cache, Layer, dropout
from uvr_nmt.text.special import PAD

LOGIT_ROWS = {"cpu": 320, "cuda": 8192}  # a CPU is fastest while the logits stay in its cache


class Images(NamedTuple):
    features: Tensor  # [B, m, image width]
    present: Tensor  # [B, m], false for padding


class Memory(NamedTuple):
    states: Tensor  # [B, S, width]
    bias: Tensor  # [B, 1, 1, S], -inf at padding


@dataclass
class DecoderState:
    """What the decoder has computed for each sentence's hypotheses.

    A sentence's hypotheses share one cache, to which each step appends one position for each of
    them. `ancestry` hides the positions that are not on a hypothesis's own path, so reordering a
    beam moves that small mask and no keys or values.
    """

    memory: Memory
    caches: list[tuple[Cache, Cache]]
    ancestry: Tensor  # [B, beam, cached positions], 0 or -inf
    length: int = 0

    def select(self, sentences: Tensor | None, parents: Tensor) -> None:
        """Keep those sentences (None for all), then continue from `parents` [B, beam] in each."""
        if sentences is not None:
            self.memory = Memory(*(tensor.index_select(0, sentences) for tensor in self.memory))
            self.ancestry = self.ancestry[sentences]
            for cache in (cache for pair in self.caches for cache in pair):
                assert cache.key_value is not None
                cache.key_value = cache.key_value.index_select(1, sentences)
        self.ancestry = self.ancestry.take_along_dim(parents[:, :, None], dim=1)


class Transformer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.embedding = nn.Embedding(a.vocabulary, a.width)
        self.encoder = nn.ModuleList(Layer(a, cross=False) for _ in range(a.layers))
        self.decoder = nn.ModuleList(Layer(a, cross=True) for _ in range(a.layers))
        self.encoder_norm = nn.LayerNorm(a.width) if a.pre_norm else nn.Identity()
        self.decoder_norm = nn.LayerNorm(a.width) if a.pre_norm else nn.Identity()
        self._initialise()
        # Made last, so that a seed starts `text` and `vr` from the same Transformer.
        self.fusion = VisualFusion(a.width, a.image_width, a.interpolate) if a.image_width else None

    def encode(self, source: Tensor, images: Images | None = None) -> Memory:
        x = self._embed(source, first_position=0, positions=source.shape[1])
        bias = x.new_zeros(source.shape).masked_fill_(source == PAD, -math.inf)[:, None, None]
        for layer in self.encoder:
            x = layer(x, bias)
        x = self.encoder_norm(x)
        if self.fusion is not None and images is not None:
            x = self.fusion(x, *images)
        return Memory(x, bias)

    def forward(self, source: Tensor, previous: Tensor, images: Images | None = None) -> Tensor:
        """Decoder states [B, T, width], given the token before each target position."""
        memory = self.encode(source, images)
        length = previous.shape[1]
        x = self._embed(previous, first_position=0, positions=length)
        causal = x.new_full((length, length), -math.inf).triu(1)
        for layer in self.decoder:
            x = layer(x, causal, *memory)
        return self.decoder_norm(x)

    def start(self, source: Tensor, images: Images | None = None) -> DecoderState:
        """The state of one empty hypothesis for each sentence."""
        memory = self.encode(source, images)
        caches = [(Cache(), Cache()) for _ in self.decoder]
        return DecoderState(memory, caches, memory.states.new_zeros(len(source), 1, 0))

    def step(self, tokens: Tensor, state: DecoderState) -> Iterator[Tensor]:
        """Append tokens [B, beam] to the hypotheses, and give the logits of the next ones.

        They come a few sentences at a time, as [sentences, beam, vocabulary].
        """
        sentences, beam = tokens.shape
        x = self._embed(tokens, first_position=state.length, positions=1)
        itself = x.new_full((beam, beam), -math.inf).fill_diagonal_(0)
        state.ancestry = torch.cat([state.ancestry, itself.expand(sentences, -1, -1)], dim=2)
        state.length += 1
        for layer, caches in zip(self.decoder, state.caches, strict=True):
            x = layer(x, state.ancestry[:, None], *state.memory, caches)
        parts = self.decoder_norm(x).split(max(1, LOGIT_ROWS[x.device.type] // beam))
        return (F.linear(part, self.embedding.weight) for part in parts)

    def for_inference(self, dtype: torch.dtype) -> Self:
        return copy.deepcopy(self).to(dtype).eval().requires_grad_(False)

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def _embed(self, tokens: Tensor, first_position: int, positions: int) -> Tensor:
        width = self.architecture.width
        x = self.embedding(tokens)
        timing = sinusoids(first_position, positions, width, tokens.device).to(x.dtype)
        # Under autocast too, all states stay in one format, which saves a cast at every sublayer.
        x = torch.add(timing, x, alpha=math.sqrt(width)).to(compute_dtype(x))
        return dropout(x, self.architecture.dropout, self.training)

    def _initialise(self) -> None:
        """As fairseq does: Xavier in attention, where queries, keys and values are one matrix."""
        width = self.architecture.width
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        for attention in (module for module in self.modules() if isinstance(module, Attention)):
            bound = math.sqrt(6 / (width + 3 * width))
            nn.init.uniform_(attention.query.weight, -bound, bound)
            nn.init.uniform_(attention.key_value.weight, -bound, bound)
            nn.init.xavier_uniform_(attention.output.weight)
            nn.init.zeros_(attention.output.bias)


def sinusoids(first: int, count: int, width: int, device: torch.device) -> Tensor:
    """fairseq's layout: all the sines and then all the cosines, counting from PAD + 1."""
    half = width // 2
    rates = torch.exp(torch.arange(half, device=device) * (-math.log(10_000) / (half - 1)))
    angles = (torch.arange(first, first + count, device=device) + PAD + 1)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)
