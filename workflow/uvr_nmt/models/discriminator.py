"""A network that guesses which of two languages a vector is from."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Discriminator(nn.Module):
    def __init__(self, width: int, hidden: int, layers: int, smoothing: float = 0.1) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.layers = nn.ModuleList(
            nn.Linear(*io) for io in pairwise([width, *[hidden] * layers, 1])
        )

    def loss(self, vectors: Tensor, languages: Tensor) -> Tensor:
        """The discriminator's loss, summed over the vectors. No gradient reaches the vectors."""
        return self._loss(vectors.detach(), languages, frozen=False)

    def fooling_loss(self, vectors: Tensor, languages: Tensor) -> Tensor:
        """The loss with the labels swapped. No gradient reaches the discriminator."""
        return self._loss(vectors, 1 - languages, frozen=True)

    def _loss(self, x: Tensor, labels: Tensor, frozen: bool) -> Tensor:
        for depth, layer in enumerate(self.layers):
            weights = [w.detach() if frozen else w for w in layer.parameters()]
            x = F.linear(F.leaky_relu(x, 0.2) if depth else x, *weights)
        targets = torch.lerp(labels, 1 - labels, self.smoothing)
        return F.binary_cross_entropy_with_logits(x[:, 0].float(), targets, reduction="sum")
