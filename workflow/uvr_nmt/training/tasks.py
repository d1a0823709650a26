"""What a model learns from. A system is a list of these tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch

from uvr_nmt.models.seq2seq import SentenceImages
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS
from uvr_nmt.training.batches import Batch, Pairs
from uvr_nmt.training.noise import WordNoise
from uvr_nmt.training.process_group import ProcessGroup
from uvr_nmt.training.step import Update

# It rewrites the sources and targets of a batch at random.
Augmentation = Callable[[Sequences, Sequences, np.random.Generator], tuple[Sequences, Sequences]]


class Order(Protocol):
    """Which rows of a text each update has. It is a `BatchOrder`, or a mixture's `Turns`."""

    @property
    def updates_per_epoch(self) -> int: ...
    def rows(self, update: int) -> list[np.ndarray]: ...
    def random(self, update: int, rows: np.ndarray, task: int) -> np.random.Generator: ...


@dataclass
class Task:
    order: Order  # tasks that share one have the same targets
    _: KW_ONLY
    start_token: int = EOS
    find_images: Callable[[Sequences], SentenceImages] | None = None  # for sources that have none
    concatenate: float = 0  # the share of batches whose pairs are joined
    augmentations: Sequence[Augmentation] = ()

    def pairs(self, rows: np.ndarray, update: int, random: np.random.Generator) -> Pairs | None:
        """What those rows of its text teach in that update, if anything."""
        if not (pairs := self._pairs(rows, update, random)):
            return None
        if self.find_images and not pairs.images:
            pairs = replace(pairs, images=self.find_images(pairs.source))
        if self.concatenate and random.random() < self.concatenate:
            pairs = pairs.joined(int(random.integers(2, 4)))
        source, target = pairs.source, pairs.target
        for augment in self.augmentations:
            source, target = augment(source, target, random)
        return replace(pairs, source=source, target=target, start_token=self.start_token)

    def _pairs(self, rows: np.ndarray, update: int, random: np.random.Generator) -> Pairs | None:
        raise NotImplementedError


@dataclass
class Parallel(Task):
    text: Pairs

    def _pairs(self, rows: np.ndarray, update: int, random: np.random.Generator) -> Pairs:
        return self.text.take(rows)


@dataclass
class Denoising(Task):
    """Rebuilding a sentence from a noisy copy."""

    text: Sequences
    language: int
    noise: WordNoise
    weight: float = 1
    fades_by: int | None = None  # the update at which the weight has fallen to nothing

    def _pairs(self, rows: np.ndarray, update: int, random: np.random.Generator) -> Pairs | None:
        faded = min(1, update / self.fades_by) if self.fades_by else 0
        if not (weight := self.weight * (1 - faded)):
            return None
        target, direction = self.text.take(rows), (self.language, self.language)
        source = self.noise(target, random)
        return Pairs(source, target, direction=direction, loss_name="denoising", weight=weight)


@dataclass
class BackTranslation(Task):
    """Rebuilding a sentence from its translation: any teacher's at first, then the model's own.

    The model translates for a stretch of updates at a time, so that is part of the saved state.
    """

    text: Sequences
    language: int
    translate: Callable[[Sequences, int], Sequences]  # it is also given the update, as a seed
    iteration_updates: int
    refresh_every: int | None  # updates; with None, it is once an iteration
    teacher: Sequences | None  # its translation of each sentence, for the first iteration
    noise: WordNoise  # for those
    always_noisy: bool = False
    weight: float = 1
    group: ProcessGroup = field(default_factory=ProcessGroup)

    def __post_init__(self) -> None:
        self._stretch, self._rows, self._sources = range(0), np.zeros(0, int), Sequences.of([])

    def _pairs(self, rows: np.ndarray, update: int, random: np.random.Generator) -> Pairs | None:
        if not self.weight:
            return None
        teacher = self.teacher if update < self.iteration_updates else None
        source = teacher.take(rows) if teacher else self._translations(rows, update)
        if teacher or self.always_noisy:
            source = self.noise(source, random)
        pairs = Pairs(source, self.text.take(rows), direction=(1 - self.language, self.language))
        return replace(pairs, loss_name="translation", weight=self.weight)

    def state_dict(self) -> dict[str, Any]:
        arrays = self._rows, self._sources.ids, self._sources.offsets
        stretch = [self._stretch.start, self._stretch.stop]
        return {"stretch": stretch, "arrays": list(map(torch.from_numpy, arrays))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rows, ids, offsets = (tensor.numpy() for tensor in state["arrays"])
        self._stretch, self._sources = range(*state["stretch"]), Sequences(ids, offsets)

    def _translations(self, rows: np.ndarray, update: int) -> Sequences:
        if update not in self._stretch:
            left = self.iteration_updates - update % self.iteration_updates
            self._stretch = range(update, update + min(self.refresh_every or left, left))
            self._rows = np.unique(np.concatenate([*chain(*map(self.order.rows, self._stretch))]))
            own = np.array_split(self._rows, self.group.size)[self.group.rank]
            shares = self.group.all_gather(self.translate(self.text.take(own), update).tolist())
            self._sources = Sequences.of(list(chain(*shares)))
        return self._sources.take(np.searchsorted(self._rows, rows))


class TaskBatches:
    """This process's share of each update. With `prefetch`, a thread prepares the next one."""

    def __init__(
        self,
        tasks: Sequence[Task],
        device: torch.device,
        group: ProcessGroup = ProcessGroup(),
        prefetch: bool = False,
    ) -> None:
        self.tasks, self.device, self.group = tasks, device, group
        self.updates_per_epoch = max(task.order.updates_per_epoch for task in tasks)
        self._thread = ThreadPoolExecutor(1) if prefetch else None
        self._ahead: dict[int, Future[Update]] = {}

    def update(self, number: int) -> Update:
        if not self._thread:
            return self._prepare(number)
        this = self._ahead.get(number) or self._thread.submit(self._prepare, number)
        self._ahead = {number + 1: self._thread.submit(self._prepare, number + 1)}
        return this.result()

    def _prepare(self, number: int) -> Update:
        batches: list[Batch] = []
        tokens: dict[Order, int] = {}
        for index, task in enumerate(self.tasks):
            # Noise is added to whole batches, so that the number of processes changes nothing.
            found = (
                task.pairs(rows, number, task.order.random(number, rows, index))
                for rows in task.order.rows(number)
            )
            if whole := [pairs for pairs in found if pairs]:
                tokens[task.order] = sum(len(pairs.target.ids) for pairs in whole)
                shares = self.group.shard([len(pairs.target) for pairs in whole])
                batches += [self._batch(whole[i], rows) for i, rows in shares]
        return Update(batches, sum(tokens.values()))

    def _batch(self, pairs: Pairs, rows: np.ndarray) -> Batch:
        if not len(rows):  # every process must report every loss, so this one reports zero
            pairs, rows = replace(pairs, weight=0), np.arange(1)
        return pairs.batch(rows, self.device)
