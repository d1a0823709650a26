"""Lample et al.'s (2018) model: a bidirectional LSTM encoder and an attention LSTM decoder."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.operations import attend, dropout
from uvr_nmt.models.seq2seq import Images, Memory, Seq2Seq
from uvr_nmt.text.special import PAD
from uvr_nmt.util.devices import to_device

Hidden = tuple[Tensor, Tensor]  # each [layers, rows, width]


@dataclass
class LstmState:
    memory: Memory
    key_value: Tensor
    hidden: Hidden | None = None  # with a row for each hypothesis

    def select(self, sentences: np.ndarray | None, parents: np.ndarray) -> None:
        assert self.hidden is not None
        device, before = self.key_value.device, len(self.key_value)
        kept = np.arange(before) if sentences is None else sentences
        rows = kept[:, None] * (self.hidden[0].shape[1] // before) + parents
        h, c = (x.index_select(1, to_device(rows.ravel(), device)) for x in self.hidden)
        self.hidden = h, c
        if sentences is not None:
            index = to_device(sentences, device)
            self.memory = Memory(*(x[index] for x in self.memory))
            self.key_value = self.key_value[index]


class AttentionLstm(Seq2Seq):
    """Luong et al.'s (2015) global attention, without input feeding."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        width, layers = architecture.width, architecture.layers

        def stack() -> nn.ModuleList:
            return nn.ModuleList(
                nn.LSTM(width, width // 2, batch_first=True) for _ in range(layers)
            )

        self.rightward, self.leftward = stack(), stack()
        self.decoder = nn.LSTM(width, width, layers, batch_first=True)
        self.key = nn.Linear(width, width)
        self.combine = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)
        self.fusion = None
        for embedding in filter(None, (self.embedding, self.source_embedding)):
            nn.init.normal_(embedding.weight, std=width**-0.5)

    def encode(self, source: Tensor, images: Images | None = None) -> Memory:
        attention_mask = source != PAD
        # Each sentence is reversed within its own length. Packing would be far slower on a CPU.
        places, lengths = torch.arange(source.shape[1], device=source.device), attention_mask.sum(1)
        mirror = torch.where(attention_mask, lengths[:, None] - 1 - places, places)[..., None]
        embedded = x = self._embed(self.source_embedding or self.embedding, source)
        for rightward, leftward in zip(self.rightward, self.leftward, strict=True):
            backward = leftward(x.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
            x = torch.cat([rightward(x)[0], backward], 2)
        return Memory(embedded + x, attention_mask[:, None])

    def decode(self, decoder_input: Tensor, memory: Memory) -> Tensor:
        states, _ = self.decoder(self._embed(self.embedding, decoder_input))
        return self._read(states, self._key_value(memory), memory)

    def start(self, source: Tensor, images: Images | None = None) -> LstmState:
        memory = self.encode(source)
        return LstmState(memory, self._key_value(memory))

    def advance(self, tokens: np.ndarray, state: LstmState) -> Tensor:
        x = self._embed(self.embedding, to_device(tokens.reshape(-1, 1), self.device))
        states, state.hidden = self.decoder(x, state.hidden)
        return self._read(states.reshape(*tokens.shape, -1), state.key_value, state.memory)

    def _embed(self, embedding: nn.Embedding, tokens: Tensor) -> Tensor:
        x = embedding(tokens) * self.architecture.width**0.5
        return dropout(x, self.architecture.dropout, self.training)

    def _key_value(self, memory: Memory) -> Tensor:
        keys = self.key(memory.states)
        return torch.cat([keys, memory.states.to(keys.dtype)], 2)

    def _read(self, states: Tensor, key_value: Tensor, memory: Memory) -> Tensor:
        # `attend` divides by the root of the width, which Luong's score does not.
        query = (states * self.architecture.width**0.5).to(key_value.dtype).contiguous()
        context = attend(query, key_value, memory.attention_mask, heads=1, p=0)
        x = self.combine(torch.cat([states.to(context.dtype), context], 2)).tanh()
        return self.norm(dropout(x, self.architecture.dropout, self.training))
