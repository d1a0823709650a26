"""What the loop minimises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import Training
from uvr_nmt.training.batches import Batch
from uvr_nmt.training.loss import smoothed_cross_entropy

B = TypeVar("B")


@dataclass(frozen=True)
class Objective(Generic[B]):
    model: nn.Module  # all that is trained, and saved in a checkpoint
    optimisers: Sequence[torch.optim.Optimizer]  # the schedule scales each one's own rate
    losses: Callable[[B], dict[str, Tensor]]  # by name, each summed over the batch's tokens


def translation_loss(model: Transformer, batch: Batch, smoothing: float) -> Tensor:
    states = model(batch.source, batch.previous, batch.images)
    states = states.flatten(0, 1).index_select(0, batch.real)
    return smoothed_cross_entropy(states, model.embedding.weight, batch.targets, smoothing)


def supervised(model: Transformer, settings: Training, learning_rate: float) -> Objective[Batch]:
    matrices = [parameter for parameter in model.parameters() if parameter.ndim > 1]
    vectors = [parameter for parameter in model.parameters() if parameter.ndim == 1]
    adam = torch.optim.AdamW(
        [{"params": matrices, "weight_decay": settings.weight_decay}, {"params": vectors}],
        lr=learning_rate,
        betas=(0.9, 0.98),
        weight_decay=0,
        fused=True,
    )
    return Objective(
        model,
        [adam],
        lambda batch: {"loss": translation_loss(model, batch, settings.label_smoothing)},
    )
