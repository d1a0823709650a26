"""What training and search ask of a translation model."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.fusion import VisualFusion
from uvr_nmt.util.devices import to_device

CPU_LOGIT_ROWS, GPU_LOGIT_ROWS = 64, 8192  # a CPU is fastest while the logits stay in its cache


class Images(NamedTuple):
    features: Tensor  # [B, m, image width]
    present: Tensor  # [B, m], false for padding


class Memory(NamedTuple):
    states: Tensor  # [B, S, width]
    attention_mask: Tensor  # [B, 1, S], false at padding


class Seq2Seq(nn.Module):
    """B is sentences, S source and T target positions."""

    fusion: VisualFusion | None

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.embedding = nn.Embedding(a.vocabulary, a.width)  # the target's, if there are two
        self.source_embedding = (
            nn.Embedding(a.source_vocabulary, a.width) if a.source_vocabulary else None
        )
        self.untied = nn.Linear(a.width, a.vocabulary, bias=False) if a.untied_output else None

    def encode(self, source: Tensor, images: Images | None = None) -> Memory:
        raise NotImplementedError

    def decode(self, decoder_input: Tensor, memory: Memory) -> Tensor:
        """States [B, T, width], given the token before each target position."""
        raise NotImplementedError

    def start(self, source: Tensor, images: Images | None = None) -> Any:
        """The search state of one empty hypothesis for each sentence."""
        raise NotImplementedError

    def advance(self, tokens: np.ndarray, state: Any) -> Tensor:
        """Append tokens [B, beam] to the hypotheses, and give their states [B, beam, width]."""
        raise NotImplementedError

    def forward(
        self, source: Tensor, decoder_input: Tensor, images: Images | None = None
    ) -> Tensor:
        return self.decode(decoder_input, self.encode(source, images))

    def step(self, tokens: np.ndarray, state: Any) -> Iterator[Tensor]:
        """`advance`, then the logits [B × beam, vocabulary] of the next tokens, a few at a time."""
        states = self.advance(tokens, state).flatten(0, 1)
        return map(self.logits, states.split(CPU_LOGIT_ROWS if states.is_cpu else GPU_LOGIT_ROWS))

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.output_weight)

    @property
    def output_weight(self) -> Tensor:
        return (self.untied or self.embedding).weight

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    def reversed_direction(self) -> Self:
        """The same weights, translating the other way: two embeddings change places."""
        if self.source_embedding is None:  # then only the start token tells the direction
            return self
        other = copy.copy(self)
        other._modules = self._modules.copy()
        other.embedding, other.source_embedding = self.source_embedding, self.embedding
        return other

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


@dataclass(frozen=True)
class SentenceImages:
    """Each sentence's images, as rows of a feature array."""

    ids: np.ndarray  # [sentences, m], padded with -1
    features: np.ndarray  # [images, image width]

    def gather(self, rows: np.ndarray, device: torch.device) -> Images:
        ids = self.ids[rows]
        features = to_device(self.features[np.maximum(ids, 0)], device)
        return Images(features, to_device(ids >= 0, device))
