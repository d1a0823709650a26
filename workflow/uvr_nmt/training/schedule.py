"""How long to train, by which optimiser, and at what learning rate."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from uvr_nmt.settings import (
    FINE_TUNING_RATE,
    LEARNING_RATES,
    MUON_UPDATES,
    WARMUPS,
    Model,
    Training,
    nearest_size,
)


@dataclass(frozen=True)
class Schedule:
    updates: int
    warmup: int
    peak: float
    decay: str
    optimiser: Literal["adam", "muon"] = "adam"

    @classmethod
    def of(
        cls, training: Training, model: Model, updates_per_epoch: int, fine_tuning: bool = False
    ) -> Self:
        updates, size = training.updates(updates_per_epoch), nearest_size(model)
        suits_muon = size == "tiny" and not fine_tuning and updates >= MUON_UPDATES
        return cls(
            updates=updates,
            warmup=training.warmup or min(WARMUPS[model.norm], math.ceil(updates / 3)),
            peak=training.learning_rate
            or LEARNING_RATES[size] * (FINE_TUNING_RATE if fine_tuning else 1),
            decay=training.schedule,
            optimiser=training.optimiser or ("muon" if suits_muon else "adam"),
        )

    def rate(self, update: int) -> float:
        """The learning rate of an update, counting from 1."""
        if update <= self.warmup:
            return self.peak * update / self.warmup
        if self.decay == "inverse_sqrt":
            return self.peak * math.sqrt(self.warmup / update)
        return self.peak * (self.updates + 1 - update) / (self.updates + 1 - self.warmup)
