"""A linear layer in 8-bit integers, with one scale for each input row and each output column.

Integer products are exact, so a row's result does not depend on the other rows.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.kernels.simd import (
    LANES,
    full,
    kernel,
    largest,
    load,
    maximum,
    store,
    tensor_of,
)


class Int8Linear(torch.nn.Module):
    """Stands in for a linear layer on float32 inputs whose width is a multiple of LANES."""

    def __init__(self, weight: Tensor, bias: Tensor | None, to_bf16: bool = False) -> None:
        super().__init__()
        self.to_bf16 = to_bf16
        integers, self.scales = _quantise(weight.detach().numpy())
        self.integers = torch.from_numpy(integers).T.contiguous()
        self.bias = np.zeros_like(self.scales) if bias is None else bias.detach().numpy()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.numpy()
        integers, scales = _quantise(rows.reshape(-1, rows.shape[-1]))
        # Unlike torch's bf16 product, this builds no new kernel for each number of rows.
        sums = torch._int_mm(torch.from_numpy(integers), self.integers).numpy()
        out = np.empty_like(sums, np.uint16) if self.to_bf16 else sums.view(np.float32)
        _rescale(sums, scales, self.scales, self.bias, out)
        return tensor_of(out.reshape(*rows.shape[:-1], len(self.bias)))


@kernel
def _quantise(x: Any) -> Any:
    rows, width = x.shape
    integers, scales = np.empty((rows, width), np.int8), np.empty(rows, np.float32)
    for row in range(rows):
        sizes = full(LANES, 1e-20)
        for i in range(row * width, (row + 1) * width, LANES):
            sizes = maximum(sizes, maximum(load(x, i, LANES), load(x, i, LANES) * -1))
        scales[row], inverse = largest(sizes) / 127, 127 / largest(sizes)
        for i in range(row * width, (row + 1) * width, LANES):
            store(integers, i, load(x, i, LANES) * inverse)
    return integers, scales


@kernel
def _rescale(sums: Any, row_scales: Any, scales: Any, bias: Any, out: Any) -> None:
    rows, width = sums.shape
    for row in range(rows):
        start, scale = row * width, row_scales[row]
        for i in range(0, width - LANES + 1, LANES):
            product = load(sums, start + i, LANES) * load(scales, i, LANES)
            store(out, start + i, product * scale + load(bias, i, LANES))
        for i in range(width - width % LANES, width):
            store(out, start + i, load(sums, start + i, 1) * scales[i] * scale + bias[i])
