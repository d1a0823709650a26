"""Alignment by an adversary, then refined by Procrustes (Conneau et al., 2018)."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F

from uvr_nmt.bilingual.csls import csls_nearest, mutual_pairs, unit
from uvr_nmt.bilingual.maps import procrustes
from uvr_nmt.models.discriminator import Discriminator
from uvr_nmt.util.devices import pick_dtype

HIDDEN, LAYERS, INPUT_DROPOUT = 2048, 2, 0.1
BATCH, RATE, BETA = 32, 0.1, 0.001
DISCRIMINATOR_STEPS = 5  # for each step of the map
CHECK_EVERY, REFINEMENTS = 250, 5


def adversarial_map(
    x: np.ndarray, z: np.ndarray, steps: int, seed: int, on_step: Callable[[int], None]
) -> np.ndarray:
    """Train the map, and return the checkpoint whose nearest neighbours are closest."""
    torch.manual_seed(seed)
    dtype, width = pick_dtype("auto", torch.device("cpu")), x.shape[1]
    # Unit vectors are too small for the discriminator to learn from at this rate.
    source, target = (torch.from_numpy(side) * width**0.5 for side in (x, z))
    mapping, discriminator = (
        torch.eye(width, requires_grad=True),
        Discriminator(width, HIDDEN, LAYERS),
    )
    optimisers = [torch.optim.SGD(each, RATE) for each in (discriminator.parameters(), [mapping])]
    languages = torch.arange(2.0).repeat_interleave(BATCH)

    def learn(loss: Callable, optimiser: torch.optim.Optimizer, dropout: float) -> None:
        a, b = (side[torch.randint(len(side), (BATCH,))] for side in (source, target))
        vectors = F.dropout(torch.cat([a @ mapping, b]), dropout)
        with torch.autocast("cpu", dtype, dtype != torch.float32):
            mean = loss(vectors, languages) / len(languages)
        optimiser.zero_grad()
        mean.backward()
        optimiser.step()

    candidates = []
    for step in range(1, steps + 1):
        for _ in range(DISCRIMINATOR_STEPS):
            learn(discriminator.loss, optimisers[0], INPUT_DROPOUT)
        learn(discriminator.fooling_loss, optimisers[1], 0)
        with torch.no_grad():  # keep it near orthogonal
            mapping.copy_((1 + BETA) * mapping - BETA * mapping @ mapping.T @ mapping)
        if step % CHECK_EVERY == 0 or step == steps:
            candidates.append(mapping.detach().numpy().copy())
        on_step(step)
    return max(candidates, key=lambda w: mean_cosine(unit(x @ w), z))


def refine(x: np.ndarray, z: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    for _ in range(REFINEMENTS):
        mapping = procrustes(x, z, mutual_pairs(unit(x @ mapping), z))
    return mapping


def mean_cosine(x: np.ndarray, z: np.ndarray) -> float:
    return float((x * z[csls_nearest(x, z)[1][:, 0]]).sum(1).mean())
