"""One update, in mixed precision, on the loss averaged over all the tokens of all its batches."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from uvr_nmt.errors import UserError
from uvr_nmt.models.layers import seed_dropout
from uvr_nmt.training.team import Team

MAX_PARTS = 4096

log = logging.getLogger(__name__)


class Splittable(Protocol):
    def split(self, parts: int) -> Sequence[Self]:
        """The same sentences, in that many batches if there are enough."""


B = TypeVar("B", bound=Splittable)


class Update(NamedTuple, Generic[B]):
    batches: Sequence[B]  # this process's
    tokens: int  # in those of all processes


@dataclass(frozen=True)
class Objective(Generic[B]):
    model: nn.Module  # all that is trained, and saved in a checkpoint
    optimisers: Sequence[torch.optim.Optimizer]  # the schedule scales each one's own rate
    losses: Callable[[B], dict[str, Tensor]]  # by name, each summed over the batch's tokens


class _Losses(nn.Module):
    """DistributedDataParallel follows one module's `forward`."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.model, self.losses = objective.model, objective.losses

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.losses(batch)


class Step(Generic[B]):
    def __init__(self, objective: Objective[B], dtype: torch.dtype, team: Team = Team()) -> None:
        self.objective, self.dtype, self.team = objective, dtype, team
        self.device = next(objective.model.parameters()).device
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        self.parts = 1  # that each batch is split into, to fit the GPU
        self._losses: Any = _Losses(objective)
        if team.size > 1:
            self._losses = DistributedDataParallel(self._losses)

    def __call__(
        self, update: Update[B], rate_factor: float, seed: Sequence[int]
    ) -> dict[str, Tensor]:
        """Update the model, and return each loss summed over the update.

        Dropout depends on `seed` alone, so resuming needs no saved generator.
        """
        if not self.objective.model.training:
            self.objective.model.train()
        while (totals := self._try(update, seed)) is None:
            self.objective.model.zero_grad()
            self.parts *= 2
            if self.parts > MAX_PARTS:
                raise UserError("the GPU is too small for this model, even on single sentences")
            log.warning(f"out of GPU memory: each batch is now split into {self.parts} parts")

        for optimiser in self.objective.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * rate_factor
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        return {name: self.team.add_up(total) for name, total in totals.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"scaler": self.scaler.state_dict(), "parts": self.parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.parts = state["parts"]
        if state["scaler"]:  # it has no state if the run began without fp16
            self.scaler.load_state_dict(state["scaler"])

    def _try(self, update: Update[B], seed: Sequence[int]) -> dict[str, Tensor] | None:
        """Compute the gradients, or give None if memory ran out."""
        seed_dropout(np.random.SeedSequence(seed, spawn_key=[self.team.rank]), self.device)
        batches = update.batches
        weight = self.team.size / update.tokens  # the processes' gradients are averaged
        totals: dict[str, Tensor] = {}
        try:
            if self.parts > 1:
                batches = [part for batch in batches for part in batch.split(self.parts)]
            for batch in batches:
                alone = self.team.size > 1 and batch is not batches[-1]
                with self._losses.no_sync() if alone else nullcontext():
                    with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
                        losses = self._losses(batch)
                    self.scaler.scale(torch.stack(list(losses.values())).sum() * weight).backward()
                totals |= {name: totals.get(name, 0) + x.detach() for name, x in losses.items()}
        except torch.OutOfMemoryError:
            return None
        return totals
