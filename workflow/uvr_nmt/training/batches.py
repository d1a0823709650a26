"""Token batches of a parallel corpus, as a function of seed, epoch and position."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.inputs import SentenceImages, to_device, token_batches
from uvr_nmt.models.transformer import Images
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import PAD


@dataclass(frozen=True)
class Batch:
    source: Tensor  # [B, S]
    previous: Tensor  # [B, T]: the start token, then the target
    images: Images | None
    real: Tensor  # [tokens]: the places in B × T that are not padding
    targets: Tensor  # [tokens]: what to predict there

    @property
    def tokens(self) -> int:
        return len(self.targets)


@dataclass(frozen=True)
class Pairs:
    source: Sequences
    target: Sequences
    images: SentenceImages | None
    start_token: int

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        target = self.target.padded(rows)
        previous = np.roll(target, 1, axis=1)
        previous[:, 0] = self.start_token
        real = np.flatnonzero(target != PAD)
        return Batch(
            source=to_device(self.source.padded(rows), device),
            previous=to_device(previous, device),
            images=self.images.gather(rows, device) if self.images else None,
            real=to_device(real, device),
            targets=to_device(target.ravel()[real], device),
        )


class ShuffledBatches:
    """Batches of pairs of like length. Each epoch regroups equal lengths, in a new order."""

    def __init__(
        self, pairs: Pairs, tokens: int, accumulate: int, seed: int, device: torch.device
    ) -> None:
        self.pairs, self.accumulate, self.seed, self.device = pairs, accumulate, seed, device
        source, target = pairs.source.lengths(), pairs.target.lengths()
        longer = np.maximum(source, target)
        # Within one length of the longer side, go from short targets to short sources.
        self._rank = longer * 256 + (target - source).clip(-128, 127)
        self._cuts = token_batches(np.sort(longer), tokens)
        self._epoch = -1
        self._batches: list[np.ndarray] = []
        self.updates_per_epoch = -(-len(self._cuts) // accumulate)

    def update(self, epoch: int, position: int) -> list[Batch]:
        """The batches whose gradients make one update."""
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            rows = random.permutation(len(self._rank))
            rows = rows[np.argsort(self._rank[rows], kind="stable")]
            self._batches = [rows[self._cuts[i]] for i in random.permutation(len(self._cuts))]
            self._epoch = epoch
        first = position * self.accumulate
        chosen = self._batches[first : first + self.accumulate]
        return [self.pairs.batch(rows, self.device) for rows in chosen]
