"""The Transformer (Vaswani et al., 2017)."""

import math
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.fusion import VisualFusion
from uvr_nmt.models.layers import Attention, Cache, Layer
from uvr_nmt.models.operations import dropout
from uvr_nmt.models.seq2seq import Images, Memory, Seq2Seq
from uvr_nmt.text.special import PAD
from uvr_nmt.util.devices import compute_dtype, to_device


@dataclass
class DecoderState:
    """What the decoder has computed for each sentence's hypotheses.

    A sentence's hypotheses share one cache, to which each step appends one position for each of
    them. `ancestry` hides the positions that are not on a hypothesis's own path, so reordering a
    beam moves that small mask and no keys or values.
    """

    memory: Memory
    caches: list[tuple[Cache, Cache]]
    ancestry: np.ndarray  # [B, beam, cached positions]
    length: int = 0

    def select(self, sentences: np.ndarray | None, parents: np.ndarray) -> None:
        """Keep those sentences (None for all), then continue from `parents` [B, beam] in each."""
        if sentences is None:
            sentences = np.arange(len(parents))
        else:
            gaps = np.flatnonzero(sentences != np.arange(len(sentences)))
            to, source = (to_device(r, self.memory.states.device) for r in (gaps, sentences[gaps]))

            def keep(tensor: Tensor | None) -> Tensor:
                assert tensor is not None
                return tensor.index_copy_(0, to, tensor.index_select(0, source))[: len(parents)]

            self.memory = Memory(*map(keep, self.memory))
            for cache in chain(*self.caches):
                cache.key_value = keep(cache.key_value)
        self.ancestry = self.ancestry[sentences[:, None], parents]


class Transformer(Seq2Seq):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        a = architecture
        self.encoder = nn.ModuleList(Layer(a, cross=False) for _ in range(a.layers))
        self.decoder = nn.ModuleList(
            Layer(a, cross=True) for _ in range(a.decoder_layers or a.layers)
        )
        self.encoder_norm = nn.LayerNorm(a.width) if a.pre_norm else nn.Identity()
        self.decoder_norm = nn.LayerNorm(a.width) if a.pre_norm else nn.Identity()
        self._initialise()
        # Made last, so that a seed starts `text` and `vr` from the same Transformer.
        gating = a.interpolate, a.fixed_gate
        self.fusion = VisualFusion(a.width, a.image_width, *gating) if a.image_width else None

    def encode(self, source: Tensor, images: Images | None = None) -> Memory:
        words = (self.source_embedding or self.embedding)(source)
        x = self._embed(words, first_position=0, positions=source.shape[1])
        attention_mask = (source != PAD)[:, None]
        for layer in self.encoder:
            x = layer(x, attention_mask)
        x = self.encoder_norm(x)
        if self.fusion is not None and images is not None:
            x = self.fusion(x, *images)
        return Memory(x, attention_mask)

    def decode(self, decoder_input: Tensor, memory: Memory) -> Tensor:
        length = decoder_input.shape[1]
        x = self._embed(self.embedding(decoder_input), first_position=0, positions=length)
        causal = x.new_ones(1, length, length, dtype=torch.bool).tril()
        for layer in self.decoder:
            x = layer(x, causal, *memory)
        return self.decoder_norm(x)

    def start(self, source: Tensor, images: Images | None = None) -> DecoderState:
        """The state of one empty hypothesis for each sentence."""
        caches = [(Cache(), Cache()) for _ in self.decoder]
        return DecoderState(
            self.encode(source, images), caches, np.zeros((len(source), 1, 0), bool)
        )

    def advance(self, tokens: np.ndarray, state: DecoderState) -> Tensor:
        device, (sentences, beam) = self.device, tokens.shape
        x = self._embed(self.embedding(to_device(tokens, device)), state.length, positions=1)
        itself = np.eye(beam, dtype=bool)[None].repeat(sentences, 0)
        state.ancestry = np.concatenate([state.ancestry, itself], axis=2)
        state.length += 1
        attention_mask = to_device(state.ancestry, device)
        for layer, caches in zip(self.decoder, state.caches, strict=True):
            x = layer(x, attention_mask, *state.memory, caches)
        return self.decoder_norm(x)

    def _embed(self, x: Tensor, first_position: int, positions: int) -> Tensor:
        width = self.architecture.width
        positional_encoding = sinusoids(first_position, positions, width, x.device).to(x.dtype)
        # Under autocast too, all states stay in one format, which saves a cast at every sublayer.
        x = torch.add(positional_encoding, x, alpha=math.sqrt(width)).to(compute_dtype(x))
        return dropout(x, self.architecture.dropout, self.training)

    def _initialise(self) -> None:
        """As fairseq does: Xavier in attention, where queries, keys and values are one matrix."""
        width = self.architecture.width
        for embedding in filter(None, (self.embedding, self.source_embedding)):
            nn.init.normal_(embedding.weight, std=width**-0.5)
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
