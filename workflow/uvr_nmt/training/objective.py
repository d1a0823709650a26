"""The losses of a batch, and the optimisers that follow them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from uvr_nmt.models.discriminator import Discriminator
from uvr_nmt.models.seq2seq import Images, Memory, Seq2Seq
from uvr_nmt.settings import Training
from uvr_nmt.text.sequences import batches_by_length
from uvr_nmt.training.batches import Batch, Pairs
from uvr_nmt.training.loss import smoothed_cross_entropy
from uvr_nmt.training.muon import Muon
from uvr_nmt.training.step import Objective
from uvr_nmt.util.devices import pick_dtype

DISCRIMINATOR_WIDTH, DISCRIMINATOR_LAYERS, DISCRIMINATOR_RATE = 1024, 3, 5e-4
# The discriminator is larger than a small model, so it sees only every seventh state. The stride
# wraps from one sentence into the next, and so falls on all positions.
STRIDE = 7


def translation_objective(
    model: Seq2Seq, settings: Training, rate: float, adversarial: float = 0
) -> Objective:
    """`adversarial` is the weight of fooling a discriminator (Lample et al., 2018)."""
    trained, optimisers = nn.ModuleList([model]), _optimisers(model, settings, rate)
    if adversarial:
        shape = model.architecture.width, DISCRIMINATOR_WIDTH, DISCRIMINATOR_LAYERS
        trained.append(discriminator := Discriminator(*shape).to(model.device))
        optimisers.append(torch.optim.RMSprop(discriminator.parameters(), DISCRIMINATOR_RATE))

    def losses(batch: Batch) -> dict[str, Tensor]:
        pairs, r_drop = batch.pairs, settings.r_drop or 0
        memory = encode(model, batch, twice=bool(r_drop))
        loss = target_loss(model, memory, batch, settings.label_smoothing, r_drop)
        found = {pairs.loss_name: pairs.weight * loss}
        if adversarial:
            all_states, mask = (x[: len(batch.source)] for x in memory)
            states = all_states.flatten(0, 1)[::STRIDE][mask.flatten()[::STRIDE]]
            languages = torch.full((len(states),), float(pairs.direction[0]), device=states.device)
            scale = STRIDE * bool(pairs.weight)
            found["adversarial"] = (
                scale * adversarial * discriminator.fooling_loss(states, languages)
            )
            found["discriminator"] = scale * discriminator.loss(states, languages)
        return found

    return Objective(trained if adversarial else model, optimisers, losses)


def translation_loss(model: Seq2Seq, batch: Batch, smoothing: float, r_drop: float = 0) -> Tensor:
    return target_loss(model, encode(model, batch, bool(r_drop)), batch, smoothing, r_drop)


def encode(model: Seq2Seq, batch: Batch, twice: bool = False) -> Memory:
    """R-Drop runs each sentence twice, with different dropout."""
    encoder = model.reversed_direction() if batch.pairs.direction[0] == 1 else model
    if not twice:
        return encoder.encode(batch.source, batch.images)
    return encoder.encode(_twice(batch.source), batch.images and Images(*map(_twice, batch.images)))


def target_loss(
    model: Seq2Seq, memory: Memory, batch: Batch, smoothing: float, r_drop: float = 0
) -> Tensor:
    """R-Drop's loss on its two runs is halved, to compare with that of one."""
    decoder = model.reversed_direction() if batch.pairs.direction[1] == 0 else model
    tokens, places, targets = batch.decoder_input, batch.non_pad_index, batch.targets
    if r_drop:
        places = torch.stack([places, places + tokens.numel()], 1).flatten()
        tokens, targets = _twice(tokens), targets.repeat_interleave(2)
    states = decoder.decode(tokens, memory).flatten(0, 1).index_select(0, places)
    loss = smoothed_cross_entropy(states, decoder.output_weight, targets, smoothing, r_drop)
    return loss / 2 if r_drop else loss


@torch.inference_mode()
def mean_loss(model: Seq2Seq, pairs: Pairs, batch_tokens: int) -> float:
    """Cross-entropy for each target token, in nats and with no smoothing."""
    lengths = np.maximum(pairs.source.lengths(), pairs.target.lengths())
    batches = (pairs.batch(rows, model.device) for rows in batches_by_length(lengths, batch_tokens))
    return sum(translation_loss(model, b, 0).item() for b in batches) / len(pairs.target.ids)


def _twice(x: Tensor) -> Tensor:
    return torch.cat([x, x])


def _optimisers(model: Seq2Seq, settings: Training, rate: float) -> list[torch.optim.Optimizer]:
    """Muon takes the layers' matrices. Embeddings, vectors and the fusion layer stay with Adam."""
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in model.named_parameters():
        in_layer = name.startswith(("encoder.", "decoder.")) and parameter.ndim == 2
        (matrices if in_layer and settings.optimiser == "muon" else others).append(parameter)
    groups: Sequence[dict] = [
        {"params": [p for p in others if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in others if p.ndim == 1], "weight_decay": 0.0},
    ]
    beta1 = 0.5 if model.architecture.kind == "lstm" else 0.9  # the LSTM's is Lample et al.'s
    adam = torch.optim.AdamW(groups, lr=rate, betas=(beta1, 0.98), fused=True)
    dtype = pick_dtype(settings.precision, model.device)
    return [adam, Muon(matrices, rate, settings.weight_decay, dtype)] if matrices else [adam]
