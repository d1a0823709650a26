"""Sentence pairs as tensors, and the order in which a corpus is batched."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.seq2seq import Images, SentenceImages
from uvr_nmt.text.sequences import Sequences, token_batches
from uvr_nmt.text.special import EOS, PAD
from uvr_nmt.util.devices import to_device


@dataclass(frozen=True)
class Batch:
    source: Tensor  # [B, S]
    decoder_input: Tensor  # [B, T]: the start token, then the target
    images: Images | None
    non_pad_index: Tensor  # [tokens]: the places in B × T that are not padding
    targets: Tensor  # [tokens]: what to predict there
    pairs: "Pairs"  # where it came from
    rows: np.ndarray

    @property
    def tokens(self) -> int:
        return len(self.targets)

    def split(self, parts: int) -> list["Batch"]:
        """The same sentences in that many batches, if there are enough of them."""
        groups = np.array_split(self.rows, min(parts, len(self.rows)))
        return [self.pairs.batch(rows, self.source.device) for rows in groups]


@dataclass(frozen=True)
class Pairs:
    source: Sequences
    target: Sequences
    images: SentenceImages | None = None
    start_token: int = EOS  # as in fairseq
    direction: tuple[int, int] = 0, 1  # the languages of the source and the target
    loss_name: str = "loss"  # its column in the learning curve
    weight: float = 1

    def take(self, rows: np.ndarray) -> Self:
        images = self.images and replace(self.images, ids=self.images.ids[rows])
        source, target = self.source.take(rows), self.target.take(rows)
        return replace(self, source=source, target=target, images=images)

    def from_side(self, side: int) -> Self:
        """As they are for side 0, and the other way round for 1. Images go only with side 0."""
        return replace(self, source=self.target, target=self.source, images=None) if side else self

    def joined(self, count: int) -> Self:
        """Each `count` pairs in a row as one, with the first one's images."""
        images = self.images and replace(self.images, ids=self.images.ids[::count])
        source, target = self.source.joined(count), self.target.joined(count)
        return replace(self, source=source, target=target, images=images)

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        target = self.target.padded(rows)
        decoder_input = np.roll(target, 1, axis=1)
        decoder_input[:, 0] = self.start_token
        non_pad_index = np.flatnonzero(target != PAD)
        return Batch(
            source=to_device(self.source.padded(rows), device),
            decoder_input=to_device(decoder_input, device),
            images=self.images.gather(rows, device) if self.images else None,
            non_pad_index=to_device(non_pad_index, device),
            targets=to_device(target.ravel()[non_pad_index], device),
            pairs=self,
            rows=rows,
        )


class BatchOrder:
    """Batches of pairs of like length. Each epoch regroups equal lengths, in a new order."""

    def __init__(self, pairs: Pairs, tokens: int, accumulate: int, seed: int) -> None:
        self.accumulate, self.seed = accumulate, seed
        source, target = pairs.source.lengths(), pairs.target.lengths()
        longer = np.maximum(source, target)
        # Within one length of the longer side, go from short targets to short sources.
        self._sort_key = longer * 256 + (target - source).clip(-128, 127)
        self._cuts = token_batches(np.sort(longer), tokens)
        self.tokens = int(target.sum())  # in an epoch's targets
        self._epoch = -1
        self._batches: list[np.ndarray] = []
        self.updates_per_epoch = -(-len(self._cuts) // accumulate)

    def rows(self, update: int) -> list[np.ndarray]:
        """The batches whose gradients make that update, counting from 0."""
        epoch, position = divmod(update, self.updates_per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            rows = random.permutation(len(self._sort_key))
            rows = rows[np.argsort(self._sort_key[rows], kind="stable")]
            self._batches = [rows[self._cuts[i]] for i in random.permutation(len(self._cuts))]
            self._epoch = epoch
        first = position * self.accumulate
        return self._batches[first : first + self.accumulate]

    def random(self, update: int, rows: np.ndarray, task: int) -> np.random.Generator:
        """A generator for one batch's noise, which a resumed run recreates exactly."""
        epoch = update // self.updates_per_epoch
        return np.random.default_rng([self.seed, epoch, 1 + int(rows[0]), task])
