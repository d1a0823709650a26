"""One update, in mixed precision, on the loss averaged over all the tokens of all its batches."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.layers import seed_dropout
from uvr_nmt.training.objective import Objective


class HasTokens(Protocol):
    @property
    def tokens(self) -> int: ...


B = TypeVar("B", bound=HasTokens)


class Step(Generic[B]):
    def __init__(self, objective: Objective[B], dtype: torch.dtype) -> None:
        self.objective = objective
        self.dtype = dtype
        self.device = next(objective.model.parameters()).device
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)

    def __call__(
        self, batches: Sequence[B], rate_factor: float, seed: Sequence[int]
    ) -> dict[str, Tensor]:
        """Update the model, and return each loss summed over the batches.

        Dropout depends on `seed` alone, so resuming needs no saved generator.
        """
        if not self.objective.model.training:
            self.objective.model.train()
        seed_dropout(np.random.SeedSequence(seed), self.device)
        tokens = sum(batch.tokens for batch in batches)
        totals: dict[str, Tensor] = {}
        for batch in batches:
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                losses = self.objective.losses(batch)
            self.scaler.scale(torch.stack(list(losses.values())).sum() / tokens).backward()
            totals |= {name: totals.get(name, 0) + loss.detach() for name, loss in losses.items()}

        for optimiser in self.objective.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * rate_factor
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        return totals
