"""Multi-head attention, straight from the projections' layout, skipping hidden keys.

For sentences, torch spends more on rearranging heads and on setting up thousands of tiny products
than on the arithmetic. B is sentences, Q queries, K keys and W the width of all heads together.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.kernels.simd import (
    LANES,
    array_of,
    exp,
    full,
    helper,
    kernel,
    largest,
    load,
    maximum,
    on_all_cores,
    store,
    tensor_of,
    total,
)


def attention(query: Tensor, key_value: Tensor, attention_mask: Tensor, heads: int) -> Tensor:
    """From query [B, Q, W], key_value [B, K or more, 2W] and a mask [B or 1, Q or 1, K]."""
    if query.requires_grad or key_value.requires_grad:
        return _Attention.apply(query, key_value, attention_mask, heads)
    queries = array_of(query)
    out = np.empty_like(queries)
    forward = _forward(queries.shape[2] // heads, parallel=False)
    forward(queries, array_of(key_value), attention_mask.numpy(), out, 1)
    return tensor_of(out)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key_value: Tensor, attention_mask: Tensor, heads: int
    ) -> Tensor:
        ctx.save_for_backward(query, key_value, attention_mask)
        ctx.size = query.shape[2] // heads
        out = torch.empty_like(query)
        on_all_cores(_forward(ctx.size, parallel=True), query, key_value, attention_mask, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        slopes = [torch.empty_like(tensor) for tensor in ctx.saved_tensors[:2]]
        on_all_cores(_backward(ctx.size), *ctx.saved_tensors, grad.contiguous(), *slopes)
        return *slopes, None, None


# A head is one value of `size` lanes, so each size has kernels of its own. Each phase goes through
# all the heads before the next begins, so that the processor can overlap their work.


@cache
def _forward(size: int, parallel: bool) -> Callable:
    """Searches run side by side in threads, which not all of numba's thread pools allow."""
    each = numba.prange if parallel else range

    @kernel(parallel=parallel)
    def forward(query: Any, key_value: Any, attention_mask: Any, out: Any, threads: int) -> None:
        sentences, queries, width = query.shape
        for thread in each(threads):
            keys, weights = _scratch(attention_mask, width // size)
            for row in _share(thread, threads, sentences, queries):
                n = _find_keys(attention_mask, key_value, row, queries, keys)
                _dots(query, row, key_value, keys, n, 0, weights, size)
                _softmax(weights, n, size)
                _mix(weights, key_value, keys, n, width, out, row, size)

    return forward


@cache
def _backward(size: int) -> Callable:
    @kernel(parallel=True)
    def backward(
        query: Any,
        key_value: Any,
        attention_mask: Any,
        d_out: Any,
        d_query: Any,
        d_key_value: Any,
        threads: int,
    ) -> None:
        sentences, queries, width = query.shape
        for thread in numba.prange(threads):
            keys, weights = _scratch(attention_mask, width // size)
            _, d_scores = _scratch(attention_mask, width // size)
            sums = _zeros(key_value[0].size)  # one sentence's d_key_value
            for row in _share(thread, threads, sentences, queries):
                first = row // queries * len(sums)
                n = _find_keys(attention_mask, key_value, row, queries, keys)
                _dots(query, row, key_value, keys, n, 0, weights, size)
                _dots(d_out, row, key_value, keys, n, width, d_scores, size)
                _softmax(weights, n, size)
                _back_through_softmax(weights, d_scores, n, size)
                _mix(d_scores, key_value, keys, n, 0, d_query, row, size)
                _spread(d_scores, query, row, sums, keys, n, -first, size)
                _spread(weights, d_out, row, sums, keys, n, width - first, size)
                if row % queries == queries - 1:
                    for k in range(0, len(sums), size):
                        store(d_key_value, first + k, load(sums, k, size))
                        store(sums, k, full(size, 0))

    return backward


@numba.njit
def _zeros(count: int) -> Any:
    return np.zeros(count, np.float32)


@numba.njit
def _scratch(attention_mask: Any, heads: int) -> Any:
    keys = attention_mask.shape[2]
    return np.empty(keys, np.int64), np.zeros((heads, keys + LANES), np.float32)


@numba.njit
def _share(thread: int, threads: int, sentences: int, queries: int) -> range:
    """A thread's rows of B × Q, in whole sentences."""
    first, last = np.int64(thread) * sentences, (np.int64(thread) + 1) * sentences
    return range(first // threads * queries, last // threads * queries)


@helper
def _find_keys(attention_mask: Any, key_value: Any, row: int, queries: int, keys: Any) -> int:
    """Put where each of the row's visible keys starts in `keys`, and count them."""
    sentence, n = row // queries, 0
    b, i = min(sentence, len(attention_mask) - 1), min(row % queries, attention_mask.shape[1] - 1)
    for j in range(len(keys)):
        keys[n] = (sentence * key_value.shape[1] + j) * key_value.shape[2]
        n += attention_mask[b, i, j]
    return n


@helper
def _dots(x: Any, row: int, y: Any, keys: Any, n: int, shift: int, out: Any, size: Any) -> None:
    """out[h, j] is head h of x[row] times that of y at keys[j] + shift."""
    for h in range(len(out)):
        head = load(x, (row * len(out) + h) * size, size)
        for j in range(n):
            out[h, j] = total(head * load(y, keys[j] + shift + h * size, size))


@helper
def _mix(w: Any, y: Any, keys: Any, n: int, shift: int, out: Any, row: int, size: Any) -> None:
    """Head h of out[row] is the sum of w[h, j] times that of y at keys[j] + shift."""
    for h in range(len(w)):
        mixed = full(size, 0)
        for j in range(n):
            mixed = mixed + load(y, keys[j] + shift + h * size, size) * w[h, j]
        store(out, (row * len(w) + h) * size, mixed)


@helper
def _spread(w: Any, x: Any, row: int, y: Any, keys: Any, n: int, shift: int, size: Any) -> None:
    """The transpose of `_mix`, added to y."""
    for h in range(len(w)):
        head = load(x, (row * len(w) + h) * size, size)
        for j in range(n):
            place = keys[j] + shift + h * size
            store(y, place, load(y, place, size) + head * w[h, j])


@helper
def _softmax(scores: Any, n: int, size: int) -> None:
    """Softmax of each row's first n scores, after dividing them by the root of `size`."""
    for start in range(0, scores.size, scores.shape[1]):
        store(scores, start + n, full(LANES, -np.inf))
    for start in range(0, scores.size, scores.shape[1]):
        maxima, sums = full(LANES, -np.inf), full(LANES, 0)
        for j in range(start, start + n, LANES):
            maxima = maximum(maxima, load(scores, j, LANES))
        for j in range(start, start + n, LANES):
            store(scores, j, exp((load(scores, j, LANES) - largest(maxima)) * size**-0.5))
            sums = sums + load(scores, j, LANES)
        for j in range(start, start + n, LANES):
            store(scores, j, load(scores, j, LANES) * (np.float32(1) / total(sums)))


@helper
def _back_through_softmax(weights: Any, slopes: Any, n: int, size: int) -> None:
    for start in range(0, slopes.size, slopes.shape[1]):
        store(slopes, start + n, full(LANES, 0))
    for start in range(0, slopes.size, slopes.shape[1]):
        sums = full(LANES, 0)
        for j in range(start, start + n, LANES):
            sums = sums + load(weights, j, LANES) * load(slopes, j, LANES)
        for j in range(start, start + n, LANES):
            grad = (load(slopes, j, LANES) - total(sums)) * size**-0.5
            store(slopes, j, load(weights, j, LANES) * grad)
