"""Each row's best logits and its softmax denominator, without sorting or storing the rest."""

from typing import Any

import numpy as np

from uvr_nmt.models.kernels.simd import LANES, exp, full, kernel, largest, load, store, total

BLOCK = 4 * LANES


@kernel
def best_logits(logits: Any, k: int, first_token: int, normalise: bool) -> Any:
    """For logits [rows, vocabulary]: the k best from `first_token` on, their tokens, and logsumexp.

    Few blocks of a row beat the k-th best so far, so most are passed over after one maximum.
    """
    rows, vocabulary = logits.shape
    values, tokens = np.full((rows, k), -np.inf, np.float32), np.zeros((rows, k), np.int64)
    norms, tail = np.zeros(rows, np.float32), np.empty(BLOCK, np.float32)
    whole = vocabulary - vocabulary % BLOCK
    for row in range(rows):
        for start in range(0, vocabulary, BLOCK):
            floor = values[row, k - 1]
            if start == whole or largest(load(logits, row * vocabulary + start, BLOCK)) > floor:
                for token in range(max(start, first_token), min(start + BLOCK, vocabulary)):
                    value, place = logits[row, token], k - 1
                    if value > values[row, place]:
                        while place and value > values[row, place - 1]:
                            values[row, place] = values[row, place - 1]
                            tokens[row, place] = tokens[row, place - 1]
                            place -= 1
                        values[row, place], tokens[row, place] = value, token
        if normalise:
            best = values[row, 0]
            for token in range(first_token):
                best = max(best, logits[row, token])
            store(tail, 0, full(BLOCK, -np.inf))
            for token in range(whole, vocabulary):
                tail[token - whole] = logits[row, token]
            sums = exp(load(tail, 0, BLOCK) - best)
            for start in range(row * vocabulary, row * vocabulary + whole, BLOCK):
                sums = sums + exp(load(logits, start, BLOCK) - best)
            norms[row] = best + np.log(total(sums))
    return values, tokens, norms
