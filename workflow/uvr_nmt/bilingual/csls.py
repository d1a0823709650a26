"""Nearest neighbours between two sets of unit vectors, a block of rows at a time.

Cross-domain similarity local scaling (Conneau et al., 2018) is 2·cos(x, z) − r(x) − r(z), where r
is a vector's mean cosine to its K nearest on the other side. It marks down hubs.
"""

import numpy as np

from uvr_nmt.models import kernels

K = 10
BLOCK = 1 << 21  # similarities held at once
FEWEST_ROWS = 256


def top(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k best values and their columns, best first."""
    k = min(k, scores.shape[1])
    if not kernels.available():
        columns = np.argsort(-scores, kind="stable")[:, :k]
        return np.take_along_axis(scores, columns, 1), columns
    from uvr_nmt.models.kernels.selection import best_logits

    return best_logits(scores, k, 0, False)[:2]


def nearest(x: np.ndarray, z: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest rows of z by the dot product, with their scores."""
    rows = max(FEWEST_ROWS, BLOCK // len(z))
    found = [top(x[start : start + rows] @ z.T, k) for start in range(0, len(x), rows)]
    values, columns = map(np.concatenate, zip(*found, strict=True))
    return values, columns


def hubness(z: np.ndarray, x: np.ndarray) -> np.ndarray:
    return nearest(z, x, K)[0].mean(1)


def csls(similarities: np.ndarray) -> np.ndarray:
    """CSLS of a whole similarity matrix, for vocabularies small enough to hold one."""
    rows, columns = (
        top(np.ascontiguousarray(x), K)[0].mean(1) for x in (similarities, similarities.T)
    )
    return 2 * similarities - rows[:, None] - columns


def csls_nearest(
    x: np.ndarray, z: np.ndarray, k: int = 1, rows: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """The k nearest by CSLS for those rows of x. The scores leave out r(x), which is constant."""
    # One more column makes it a plain dot product.
    queries = np.column_stack([2 * x[rows], np.ones(len(x[rows]), x.dtype)])
    return nearest(queries, np.column_stack([z, -hubness(z, x)]), k)


def mutual_pairs(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """[pairs, 2]: the rows that are each other's nearest."""
    return mutual(csls_nearest(x, z)[1][:, 0], csls_nearest(z, x)[1][:, 0])


def mutual(forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """The pairs that choose each other, given each row's and each column's choice."""
    rows = np.flatnonzero(backward[forward] == np.arange(len(forward)))
    return np.column_stack([rows, forward[rows]])


def unit(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
