"""The gate that adds retrieved images to encoder states (Zhang et al., 2020, section 4.2).

This file imports only torch, so that other toolkits can use it as it is.
"""

import torch
from torch import Tensor, nn


class VisualFusion(nn.Module):
    image_mean: Tensor
    image_scale: Tensor

    def __init__(self, width: int, image_width: int, interpolate: bool = False) -> None:
        super().__init__()
        self.interpolate = interpolate
        self.project = nn.Linear(image_width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.gate = nn.Linear(2 * width, 1)
        self.register_buffer("image_mean", torch.zeros(image_width))
        self.register_buffer("image_scale", torch.ones(()))

    def standardise(self, features: Tensor) -> None:
        """Centre and scale all later input by these [images, image_width] features.

        Pooled ResNet features are all positive, so each of Adam's steps would move the projection
        of every image the same way, and far. The projection could absorb this shift and scale,
        so the model can express just what the paper's can.
        """
        self.image_mean.copy_(features.mean(0))
        spread = (features - self.image_mean).norm(dim=1).mean()
        self.image_scale.fill_(self.project.out_features**0.5 / spread if spread > 0 else 1)

    def forward(self, states: Tensor, images: Tensor, present: Tensor) -> Tensor:
        """Fuse states [B, S, width] with images [B, m, image_width], where present [B, m]."""
        images = images.to(self.image_mean.dtype, copy=True)
        vectors = self.project(images.sub_(self.image_mean).mul_(self.image_scale))
        keys, values = self.key_value(vectors).chunk(2, dim=-1)
        scores = states @ keys.mT * states.shape[-1] ** -0.5  # [B, S, m]
        scores = scores.masked_fill(~present[:, None], torch.finfo(scores.dtype).min)
        visual = scores.softmax(-1) @ values
        gate = self.gate(torch.cat([visual, states], dim=-1)).sigmoid()
        gate = gate * present.any(-1)[:, None, None]  # with no image, the output is exactly H
        return states + gate * (visual - states if self.interpolate else visual)
