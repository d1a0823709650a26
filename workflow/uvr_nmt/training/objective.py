"""What the loop minimises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from uvr_nmt.models.inputs import token_batches
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import Training
from uvr_nmt.training.batches import Batch, Pairs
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


@torch.inference_mode()
def mean_loss(model: Transformer, pairs: Pairs, batch_tokens: int) -> float:
    """Cross-entropy for each target token, in nats and with no smoothing."""
    device = model.embedding.weight.device
    lengths = np.maximum(pairs.source.lengths(), pairs.target.lengths())
    order = np.argsort(lengths, kind="stable")
    batches = (
        pairs.batch(order[cut], device) for cut in token_batches(lengths[order], batch_tokens)
    )
    return sum(translation_loss(model, b, 0).item() for b in batches) / len(pairs.target.ids)


def supervised(model: Transformer, settings: Training, learning_rate: float) -> Objective[Batch]:
    matrices = [parameter for parameter in model.parameters() if parameter.ndim > 1]
    vectors = [parameter for parameter in model.parameters() if parameter.ndim == 1]
    adam = torch.optim.AdamW(
        [
            {"params": matrices, "weight_decay": settings.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ],
        lr=learning_rate,
        betas=(0.9, 0.98),
        fused=True,
    )
    return Objective(
        model,
        [adam],
        lambda batch: {"loss": translation_loss(model, batch, settings.label_smoothing)},
    )
