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

MOST_VALIDATIONS = 10  # in a run with linear decay, unless the user asks for more
PATIENCE = 10


def count_updates(training: Training, updates_per_epoch: int) -> int:
    by_epochs = training.max_epochs and training.max_epochs * updates_per_epoch
    return min(limit for limit in (by_epochs, training.max_updates) if limit)


@dataclass(frozen=True)
class Schedule:
    updates: int
    warmup: int
    peak: float
    decay: str
    optimiser: Literal["adam", "muon"]
    validate_every: int
    patience: int | None

    @classmethod
    def of(
        cls, training: Training, model: Model, updates_per_epoch: int, fine_tuning: bool = False
    ) -> Self:
        updates, size = count_updates(training, updates_per_epoch), nearest_size(model)
        suits_muon = size == "tiny" and not fine_tuning and updates >= MUON_UPDATES
        is_linear = training.schedule == "linear"
        epochs_apart = math.ceil(updates / updates_per_epoch / MOST_VALIDATIONS) if is_linear else 1
        automatic = None if is_linear else PATIENCE
        return cls(
            updates=updates,
            warmup=training.warmup or min(WARMUPS[model.norm], math.ceil(updates / 3)),
            peak=training.learning_rate
            or LEARNING_RATES[size] * (FINE_TUNING_RATE if fine_tuning else 1),
            decay=training.schedule,
            optimiser=training.optimiser or ("muon" if suits_muon else "adam"),
            validate_every=training.validate_every or epochs_apart * updates_per_epoch,
            patience=automatic if training.patience == "auto" else training.patience,
        )

    def rate(self, update: int) -> float:
        """The learning rate of an update, counting from 1."""
        if update <= self.warmup:
            return self.peak * update / self.warmup
        if self.decay == "inverse_sqrt":
            return self.peak * math.sqrt(self.warmup / update)
        return self.peak * (self.updates + 1 - update) / (self.updates + 1 - self.warmup)
