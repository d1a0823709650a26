"""The gate that adds retrieved images to encoder states (Zhang et al., 2020, section 4.2).

This file imports only torch, so that other toolkits can use it as it is.
"""

import torch
from torch import Tensor, nn


class VisualFusion(nn.Module):
    image_mean: Tensor
    image_scale: Tensor

    def __init__(
        self, width: int, image_width: int, interpolate: bool = False, gate: float | None = None
    ) -> None:
        super().__init__()
        self.interpolate, self.fixed_gate = interpolate, gate
        self.project = nn.Linear(image_width, width)
        self.key_value = nn.Linear(width, 2 * width)
        if gate is None:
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
        attention, gate, values = self.look(states, images, present)
        with torch.autocast(states.device.type, enabled=False):
            h = states.float()
            fused = torch.baddbmm(h - gate * h if self.interpolate else h, gate * attention, values)
        return fused.to(states.dtype)

    def look(
        self, states: Tensor, images: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The attention [B, S, m], the gate λ [B, S, 1], and the values that make H̄."""
        images = (images - self.image_mean.to(images.dtype)).to(states.dtype)
        keys_values = self.key_value(self.project(images.mul_(self.image_scale)))
        # In fp32, because a CPU would build a bf16 kernel for each shape of these small products.
        with torch.autocast(states.device.type, enabled=False):
            h, (keys, values) = states.float(), keys_values.float().chunk(2, dim=-1)
            scores = keys @ h.mT * h.shape[-1] ** -0.5  # [B, m, S]
            attention = scores.masked_fill(~present[..., None], -1e30).softmax(1).mT
            if self.fixed_gate is None:
                w, u = self.gate.weight.float().view(2, -1, 1)
                gate = (attention @ (values @ w) + h @ u + self.gate.bias).sigmoid()
            else:
                gate = torch.full_like(h[..., :1], self.fixed_gate)
        # With no image, the output is exactly H.
        return attention, gate * present.any(-1)[:, None, None], values
