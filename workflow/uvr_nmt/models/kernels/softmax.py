"""Softmax along long rows, in place, so that a chunk of logits stays in the cache."""

from typing import Any

import numba
import numpy as np
from torch import Tensor

from uvr_nmt.models.kernels.simd import (
    exp,
    full,
    kernel,
    largest,
    load,
    maximum,
    on_all_cores,
    store,
    total,
)

BLOCK = 32


def softmax_(logits: Tensor) -> Tensor:
    on_all_cores(_softmax, logits)
    return logits


@kernel(parallel=True)
def _softmax(logits: Any, threads: int) -> None:
    for thread in numba.prange(threads):
        _softmax_rows(logits, np.int64(thread), threads)


@kernel
def _softmax_rows(logits: Any, thread: int, threads: int) -> None:
    rows, width = logits.shape
    whole = width - width % BLOCK
    row = np.empty(whole + BLOCK, np.float32)
    for start in range(
        rows * thread // threads * width, rows * (thread + 1) // threads * width, width
    ):
        store(row, whole, full(BLOCK, -np.inf))
        for i in range(whole, width):
            store(row, i, load(logits, start + i, 1))
        maxima = load(row, whole, BLOCK)
        for i in range(0, whole, BLOCK):
            maxima = maximum(maxima, load(logits, start + i, BLOCK))
        best = largest(maxima)
        sums = exp(load(row, whole, BLOCK) - best)
        store(row, whole, sums)
        for i in range(0, whole, BLOCK):
            weights = exp(load(logits, start + i, BLOCK) - best)
            store(row, i, weights)
            sums = sums + weights
        scale = 1 / total(sums)
        for i in range(0, whole, BLOCK):
            store(logits, start + i, load(row, i, BLOCK) * scale)
        for i in range(whole, width):
            store(logits, start + i, load(row, i, 1) * scale)
