"""How long to train, and at what learning rate."""

import math
from dataclasses import dataclass
from typing import Self

from uvr_nmt.settings import FINE_TUNING_RATE, LEARNING_RATES, WARMUPS, Model, Training


@dataclass(frozen=True)
class Schedule:
    updates: int
    warmup: int
    peak: float
    decay: str

    @classmethod
    def of(
        cls, training: Training, model: Model, updates_per_epoch: int, fine_tuning: bool = False
    ) -> Self:
        updates = training.updates(updates_per_epoch)
        return cls(
            updates=updates,
            warmup=training.warmup or min(WARMUPS[model.norm], math.ceil(updates / 3)),
            peak=training.learning_rate
            or LEARNING_RATES[model.size] * (FINE_TUNING_RATE if fine_tuning else 1),
            decay=training.schedule,
        )

    def rate(self, update: int) -> float:
        """The learning rate of an update, counting from 1."""
        if update <= self.warmup:
            return self.peak * update / self.warmup
        if self.decay == "inverse_sqrt":
            return self.peak * math.sqrt(self.warmup / update)
        return self.peak * (self.updates + 1 - update) / (self.updates + 1 - self.warmup)
