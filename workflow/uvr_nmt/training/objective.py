"""The supervised objective."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.hardware import pick_dtype
from uvr_nmt.models.inputs import token_batches
from uvr_nmt.models.seq2seq import Images, Memory, Seq2Seq
from uvr_nmt.settings import Training
from uvr_nmt.training.batches import Batch, Pairs
from uvr_nmt.training.loss import smoothed_cross_entropy
from uvr_nmt.training.muon import Muon
from uvr_nmt.training.step import Objective


def translation_loss(model: Seq2Seq, batch: Batch, smoothing: float) -> Tensor:
    return target_loss(model, model.encode(batch.source, batch.images), batch, smoothing)


def target_loss(model: Seq2Seq, memory: Memory, batch: Batch, smoothing: float) -> Tensor:
    states = model.decode(batch.previous, memory)
    states = states.flatten(0, 1).index_select(0, batch.real)
    return smoothed_cross_entropy(states, model.output_weight, batch.targets, smoothing)


def r_drop_loss(model: Seq2Seq, batch: Batch, smoothing: float, alpha: float) -> Tensor:
    """R-Drop's loss on two runs with different dropout, halved to compare with that of one."""

    def twice(x: Tensor) -> Tensor:
        return torch.cat([x, x])

    images = Images(*map(twice, batch.images)) if batch.images else None
    states = model(twice(batch.source), twice(batch.previous), images).flatten(0, 1)
    places = torch.stack([batch.real, batch.real + batch.previous.numel()], 1).flatten()
    states, targets = states.index_select(0, places), batch.targets.repeat_interleave(2)
    return smoothed_cross_entropy(states, model.output_weight, targets, smoothing, alpha) / 2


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


def adam(
    parameters: Sequence[Tensor], rate: float, weight_decay: float, beta1: float = 0.9
) -> torch.optim.AdamW:
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=rate, betas=(beta1, 0.98), fused=True)


def supervised(model: Seq2Seq, settings: Training, rate: float) -> Objective[Batch]:
    def losses(batch: Batch) -> dict[str, Tensor]:
        if settings.r_drop:
            return {"loss": r_drop_loss(model, batch, settings.label_smoothing, settings.r_drop)}
        return {"loss": translation_loss(model, batch, settings.label_smoothing)}

    # Muon takes the layers' matrices. Embeddings, vectors and the fusion layer stay with Adam.
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in model.named_parameters():
        in_layer = name.startswith(("encoder.", "decoder.")) and parameter.ndim == 2
        (matrices if in_layer and settings.optimiser == "muon" else others).append(parameter)
    optimisers: list[torch.optim.Optimizer] = [adam(others, rate, settings.weight_decay)]
    if matrices:
        dtype = pick_dtype(settings.precision, model.device)
        optimisers.append(Muon(matrices, rate, settings.weight_decay, dtype))
    return Objective(model, optimisers, losses)
