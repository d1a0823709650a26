"""The supervised objective."""

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.inputs import token_batches
from uvr_nmt.models.seq2seq import Memory, Seq2Seq
from uvr_nmt.settings import Training
from uvr_nmt.training.batches import Batch, Pairs
from uvr_nmt.training.loss import smoothed_cross_entropy
from uvr_nmt.training.step import Objective


def translation_loss(model: Seq2Seq, batch: Batch, smoothing: float) -> Tensor:
    return target_loss(model, model.encode(batch.source, batch.images), batch, smoothing)


def target_loss(model: Seq2Seq, memory: Memory, batch: Batch, smoothing: float) -> Tensor:
    states = model.decode(batch.previous, memory)
    states = states.flatten(0, 1).index_select(0, batch.real)
    return smoothed_cross_entropy(states, model.output_weight, batch.targets, smoothing)


@torch.inference_mode()
def mean_loss(model: Seq2Seq, pairs: Pairs, batch_tokens: int) -> float:
    """Cross-entropy for each target token, in nats and with no smoothing."""
    device = model.device
    lengths = np.maximum(pairs.source.lengths(), pairs.target.lengths())
    order = np.argsort(lengths, kind="stable")
    batches = (
        pairs.batch(order[cut], device) for cut in token_batches(lengths[order], batch_tokens)
    )
    return sum(translation_loss(model, b, 0).item() for b in batches) / len(pairs.target.ids)


def adam(model: Seq2Seq, rate: float, weight_decay: float, beta1: float = 0.9) -> torch.optim.AdamW:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=rate, betas=(beta1, 0.98), fused=True)


def supervised(model: Seq2Seq, settings: Training, learning_rate: float) -> Objective[Batch]:
    return Objective(
        model,
        [adam(model, learning_rate, settings.weight_decay)],
        lambda batch: {"loss": translation_loss(model, batch, settings.label_smoothing)},
    )
