"""One update, in mixed precision, on the loss averaged over all the tokens of all its batches."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.hardware import side_by_side, worker_count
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
        self.parameters = [p for p in objective.model.parameters() if p.requires_grad]
        self.device = self.parameters[0].device
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        self.scaler.scale(torch.ones((), device=self.device))  # set up before threads share it

    def __call__(
        self, batches: Sequence[B], rate_factor: float, seed: Sequence[int]
    ) -> dict[str, Tensor]:
        """Update the model, and return each loss summed over the batches.

        Dropout depends on `seed` alone, so resuming needs no saved generator.
        """
        if not self.objective.model.training:
            self.objective.model.train()
        tokens = sum(batch.tokens for batch in batches)
        seeds = np.random.SeedSequence(seed).spawn(len(batches))
        totals: dict[str, Tensor] = {}
        workers = worker_count(self.device)
        for first in range(0, len(batches), workers):
            # Gradients are added in a fixed order, so that the sum is the same in every run.
            for losses, gradients in side_by_side(
                lambda i: self._differentiate(batches[i], seeds[i], tokens),
                range(len(batches))[first : first + workers],
                self.device,
            ):
                self._accumulate(gradients)
                totals |= {name: totals.get(name, 0) + loss for name, loss in losses.items()}

        for optimiser in self.objective.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * rate_factor
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        return totals

    def _differentiate(
        self, batch: B, seed: np.random.SeedSequence, tokens: int
    ) -> tuple[dict[str, Tensor], Sequence[Tensor | None]]:
        seed_dropout(seed, self.device)
        mixed = self.dtype != torch.float32
        with torch.autocast(self.device.type, self.dtype, enabled=mixed, cache_enabled=False):
            losses = self.objective.losses(batch)
        mean = self.scaler.scale(torch.stack(list(losses.values())).sum() / tokens)
        gradients = torch.autograd.grad(mean, self.parameters, allow_unused=True)
        return {name: loss.detach() for name, loss in losses.items()}, gradients

    def _accumulate(self, gradients: Sequence[Tensor | None]) -> None:
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if gradient is None:
                continue
            if parameter.grad is None:
                parameter.grad = gradient.contiguous()  # fused Adam reads it as the weight lies
            else:
                parameter.grad += gradient
