"""One update, in mixed precision, on the loss averaged over all the tokens of all its batches."""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from uvr_nmt.errors import UserError
from uvr_nmt.models.layers import Layer
from uvr_nmt.models.operations import seed_dropout
from uvr_nmt.training.batches import Batch
from uvr_nmt.training.process_group import ProcessGroup

MAX_PARTS = 4096

log = logging.getLogger(__name__)
MIN_BATCHES = 5000  # compiling takes about a minute, which fewer would not win back


class Update(NamedTuple):
    batches: Sequence[Batch]  # this process's
    tokens: int  # in those of all processes


@dataclass(frozen=True)
class Objective:
    model: nn.Module  # all that is trained, and saved in a checkpoint
    optimisers: Sequence[torch.optim.Optimizer]  # the schedule scales each one's own rate
    losses: Callable[[Batch], dict[str, Tensor]]  # by name, each summed over the batch's tokens
    compiled: bool = False


class Step:
    def __init__(
        self, objective: Objective, dtype: torch.dtype, group: ProcessGroup = ProcessGroup()
    ) -> None:
        self.objective, self.dtype, self.group = objective, dtype, group
        self.parameters = list(objective.model.parameters())
        self.device = self.parameters[0].device
        scaled = needs_loss_scaling(objective.model, dtype, self.device)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=scaled)
        self.parts = 1  # each batch is split into so many, to fit the GPU
        self._compiled = objective.compiled
        # It is set aside now, so that the exchange cannot run out of memory.
        exchanged = sum(p.numel() for p in self.parameters) if group.size > 1 else 0
        self._gradients = self.parameters[0].new_empty(exchanged)

    def __call__(
        self, update: Update, rate_factor: float, seed: Sequence[int]
    ) -> dict[str, Tensor]:
        """Update the model, and return each loss summed over the update.

        Dropout depends on `seed` alone, so resuming needs no saved generator.
        """
        if not self.objective.model.training:
            self.objective.model.train()
        while (totals := self._try(update, seed)) is None:
            self.objective.model.zero_grad()
        if self.group.size > 1:
            self.group.all_reduce_gradients(self.parameters, self._gradients)
        for optimiser in self.objective.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * rate_factor
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        return {name: self.group.all_reduce(total) for name, total in totals.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"scaler": self.scaler.state_dict(), "parts": self.parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.parts = state["parts"]
        if state["scaler"]:  # it has no state if the run began without loss scaling
            self.scaler.load_state_dict(state["scaler"])

    def _try(self, update: Update, seed: Sequence[int]) -> dict[str, Tensor] | None:
        """Compute this process's gradients, or else prepare for another try and give None."""
        try:
            return self._backward(update, seed)
        except torch.OutOfMemoryError:
            self.parts *= 2
            if self.parts > MAX_PARTS:
                raise UserError(
                    "the GPU is too small for this model, even on one sentence"
                ) from None
            log.warning(f"out of GPU memory: each batch is now split into {self.parts} parts")
        except Exception as error:  # it may be the compiler's; if not, the next try raises it
            if not self._compiled:
                raise
            self._compiled = False
            torch.compiler.set_stance("force_eager")
            cause = str(error).strip().partition("\n")[0]
            log.warning(f"torch.compile failed ({cause}), so training goes on without it")
        return None

    def _backward(self, update: Update, seed: Sequence[int]) -> dict[str, Tensor]:
        seed_dropout(np.random.SeedSequence(seed, spawn_key=[self.group.rank]), self.device)
        batches = update.batches
        if self.parts > 1:
            batches = [part for batch in batches for part in batch.split(self.parts)]
        totals: dict[str, Tensor] = {}
        for batch in batches:
            with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
                losses = self.objective.losses(batch)
            self.scaler.scale(torch.stack(list(losses.values())).sum() / update.tokens).backward()
            totals |= {name: totals.get(name, 0) + x.detach() for name, x in losses.items()}
        return totals


def needs_loss_scaling(model: nn.Module, dtype: torch.dtype, device: torch.device) -> bool:
    """Autocast runs cuDNN's LSTM in fp16, even when it is asked for bf16."""
    in_cudnn = device.type == "cuda" and any(isinstance(x, nn.LSTM) for x in model.modules())
    return dtype == torch.float16 or (in_cudnn and dtype == torch.bfloat16)


def worth_compiling(model: nn.Module, batches: int) -> bool:
    """Triton builds its launchers with a C compiler, which a machine need not have."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    on_gpu = next(model.parameters()).is_cuda
    return on_gpu and batches >= MIN_BATCHES and bool(compiler and find_spec("triton"))


def compile_layers(model: nn.Module, **options: object) -> None:
    """All encoder layers share one graph, and all decoder layers another, for any batch shape."""
    log.info("compiling the layers")
    for layer in model.modules():
        if isinstance(layer, Layer):
            layer.compile(dynamic=True, **options)
