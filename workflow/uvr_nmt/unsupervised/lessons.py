"""What each update trains on: real sentences as targets, from noisy or back-translated sources."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from uvr_nmt.settings import Training, Unsupervised
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS
from uvr_nmt.training.batches import Batch, Pairs, ShuffledBatches
from uvr_nmt.training.step import Update
from uvr_nmt.unsupervised.noise import add_noise

Translate = Callable[[int, Sequences], Sequences]  # from language 0 or 1 into the other


@dataclass(frozen=True)
class Lesson:
    source_language: int
    target_language: int
    weight: float
    batch: Batch

    def split(self, parts: int) -> list["Lesson"]:
        return [replace(self, batch=part) for part in self.batch.split(parts)]


class Lessons:
    """The first iteration learns from `first` translations, and later ones from the model's own.

    Those are made for a stretch of updates at a time, and are part of the saved state.
    """

    def __init__(
        self,
        texts: Sequence[Sequences],
        first: Sequence[Sequences],
        translate: Translate,
        settings: Unsupervised,
        training: Training,
        seed: int,
        device: torch.device,
    ) -> None:
        self.texts, self.first, self.translate = texts, first, translate
        self.settings, self.seed, self.device = settings, seed, device
        self._order = [
            ShuffledBatches(Pairs(t, t, None, EOS), training.batch_tokens // 2, 1, seed + i, device)
            for i, t in enumerate(texts)
        ]
        self.updates_per_epoch = max(order.updates_per_epoch for order in self._order)
        self.iteration_updates = -(-training.updates(self.updates_per_epoch) // settings.iterations)
        self._stretch = range(0)
        self._sources: list[Sequences] = []
        self._rows: list[np.ndarray] = []  # of each language, that those are the sources for

    def update(self, epoch: int, position: int) -> Update[Lesson]:
        s, number = self.settings, epoch * self.updates_per_epoch + position
        iteration, within = divmod(number, self.iteration_updates)
        fading = min(1, number / self.iteration_updates) if s.fade_denoising else 0
        random = np.random.default_rng([self.seed, number])
        lessons, tokens = [], 0
        for language, text in enumerate(self.texts):
            rows = self._rows_of(language, number)
            real = text.take(rows)
            tokens += len(real.ids)
            if weight := s.denoising * (1 - fading):
                noisy = add_noise(real, s.word_dropout, s.shuffle, random)
                lessons.append(Lesson(language, language, weight, self._batch(noisy, real)))
            if s.translation:
                if iteration and number not in self._stretch:
                    length = min(
                        s.refresh_every or self.iteration_updates, self.iteration_updates - within
                    )
                    self._back_translate(range(number, number + length))
                if iteration:
                    source = self._sources[language].take(
                        np.searchsorted(self._rows[language], rows)
                    )
                else:
                    source = self.first[language].take(rows)
                if s.noisy_back_translation or not iteration:
                    source = add_noise(source, s.word_dropout, s.shuffle, random)
                lessons.append(
                    Lesson(1 - language, language, s.translation, self._batch(source, real))
                )
        return Update(lessons, tokens)

    def state_dict(self) -> dict[str, Any]:
        arrays = [(r, x.ids, x.offsets) for r, x in zip(self._rows, self._sources, strict=True)]
        tensors = [list(map(torch.from_numpy, each)) for each in arrays]
        return {"stretch": [self._stretch.start, self._stretch.stop], "languages": tensors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stretch = range(*state["stretch"])
        self._rows = [rows.numpy() for rows, _, _ in state["languages"]]
        self._sources = [
            Sequences(ids.numpy(), ends.numpy()) for _, ids, ends in state["languages"]
        ]

    def _back_translate(self, stretch: range) -> None:
        self._stretch = stretch
        self._rows = [
            np.unique(np.concatenate([self._rows_of(i, number) for number in stretch]))
            for i in (0, 1)
        ]
        self._sources = [self.translate(i, self.texts[i].take(self._rows[i])) for i in (0, 1)]

    def _rows_of(self, language: int, number: int) -> np.ndarray:
        order = self._order[language]
        return order.rows(*divmod(number, order.updates_per_epoch))[0]

    def _batch(self, source: Sequences, target: Sequences) -> Batch:
        return Pairs(source, target, None, EOS).batch(np.arange(len(target)), self.device)
