"""Token batches of a parallel corpus, as a function of seed, epoch, position and rank."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.hardware import to_device
from uvr_nmt.models.inputs import SentenceImages, token_batches
from uvr_nmt.models.seq2seq import Images
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import PAD
from uvr_nmt.training.step import Update
from uvr_nmt.training.team import Team

# It rewrites the sources and targets of a batch at random.
Augmentation = Callable[[Sequences, Sequences, np.random.Generator], tuple[Sequences, Sequences]]


@dataclass(frozen=True)
class Batch:
    source: Tensor  # [B, S]
    previous: Tensor  # [B, T]: the start token, then the target
    images: Images | None
    real: Tensor  # [tokens]: the places in B × T that are not padding
    targets: Tensor  # [tokens]: what to predict there
    pairs: "Pairs"  # where it came from
    rows: np.ndarray

    @property
    def tokens(self) -> int:
        return len(self.targets)

    def split(self, parts: int) -> list["Batch"]:
        groups = np.array_split(self.rows, min(parts, len(self.rows)))
        return [self.pairs.batch(rows, self.source.device) for rows in groups]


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
            pairs=self,
            rows=rows,
        )


class ShuffledBatches:
    """Batches of pairs of like length. Each epoch regroups equal lengths, in a new order."""

    def __init__(
        self,
        pairs: Pairs,
        tokens: int,
        accumulate: int,
        seed: int,
        device: torch.device,
        team: Team = Team(),
        augmentations: Sequence[Augmentation] = (),
    ) -> None:
        self.pairs, self.accumulate, self.seed = pairs, accumulate, seed
        self.device, self.team, self.augmentations = device, team, augmentations
        source, target = pairs.source.lengths(), pairs.target.lengths()
        longer = np.maximum(source, target)
        # Within one length of the longer side, go from short targets to short sources.
        self._order = longer * 256 + (target - source).clip(-128, 127)
        self._cuts = token_batches(np.sort(longer), tokens)
        self._epoch = -1
        self._batches: list[np.ndarray] = []
        self.updates_per_epoch = -(-len(self._cuts) // accumulate)

    def update(self, epoch: int, position: int) -> Update[Batch]:
        """This process's share of the batches whose gradients make one update."""
        # Batches are augmented whole, so that the number of processes changes nothing.
        whole = [self._take(rows, epoch) for rows in self.rows(epoch, position)]
        own = self.team.deal([len(pairs.target) for pairs in whole])
        tokens = sum(len(pairs.target.ids) for pairs in whole)
        return Update([whole[i].batch(rows, self.device) for i, rows in own], tokens)

    def rows(self, epoch: int, position: int) -> list[np.ndarray]:
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            rows = random.permutation(len(self._order))
            rows = rows[np.argsort(self._order[rows], kind="stable")]
            self._batches = [rows[self._cuts[i]] for i in random.permutation(len(self._cuts))]
            self._epoch = epoch
        first = position * self.accumulate
        return self._batches[first : first + self.accumulate]

    def _take(self, rows: np.ndarray, epoch: int) -> Pairs:
        source, target, images = self.pairs.source, self.pairs.target, self.pairs.images
        sides = source.take(rows), target.take(rows)
        random = np.random.default_rng([self.seed, epoch, 1 + int(rows[0])])
        for augment in self.augmentations:
            sides = augment(*sides, random)
        images = images and replace(images, ids=images.ids[rows])
        return Pairs(sides[0], sides[1], images, self.pairs.start_token)


class Prefetching:
    """Reads, pins and sends the next update in a thread, while this one is launched on a GPU."""

    def __init__(self, batches: ShuffledBatches) -> None:
        self.updates_per_epoch = batches.updates_per_epoch
        self._batches, self._thread = batches, ThreadPoolExecutor(1)
        self._ahead: dict[tuple[int, int], Future[Update[Batch]]] = {}

    def update(self, epoch: int, position: int) -> Update[Batch]:
        this = self._ahead.get((epoch, position)) or self._begin(epoch, position)
        following = divmod(epoch * self.updates_per_epoch + position + 1, self.updates_per_epoch)
        self._ahead = {following: self._begin(*following)}
        return this.result()

    def _begin(self, epoch: int, position: int) -> Future[Update[Batch]]:
        return self._thread.submit(self._batches.update, epoch, position)
