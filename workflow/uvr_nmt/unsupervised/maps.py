"""Linear maps that bring the vectors x to the vectors z, given [pairs, 2] of their rows."""

import numpy as np

from uvr_nmt.unsupervised.csls import unit


def normalise(x: np.ndarray) -> np.ndarray:
    x = unit(x)
    return unit(x - x.mean(0))


def least_squares(x: np.ndarray, z: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Mikolov et al. (2013)."""
    return np.linalg.lstsq(x[pairs[:, 0]], z[pairs[:, 1]])[0]


def procrustes(x: np.ndarray, z: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The best orthogonal map."""
    u, _, vt = np.linalg.svd(x[pairs[:, 0]].T @ z[pairs[:, 1]])
    return u @ vt


def reweighted(x: np.ndarray, z: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sides in one space that stresses the directions they agree on (Artetxe et al., 2018).

    Each is whitened, rotated, scaled by the roots of the correlations, and unwhitened.
    """
    a, b = x[pairs[:, 0]].astype(np.float64), z[pairs[:, 1]].astype(np.float64)
    (white_a, back_a), (white_b, back_b) = _whitening(a), _whitening(b)
    u, correlations, vt = np.linalg.svd((a @ white_a).T @ (b @ white_b))
    maps = (
        white @ (turn * correlations**0.5) @ turn.T @ back @ turn
        for white, back, turn in ((white_a, back_a, u), (white_b, back_b, vt.T))
    )
    first, second = (
        unit(side @ w.astype(side.dtype)) for side, w in zip((x, z), maps, strict=True)
    )
    return first, second


def _whitening(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, axes = np.linalg.eigh(x.T @ x)
    spreads = np.maximum(variances, 1e-6 * variances.max()) ** 0.5
    return (axes / spreads) @ axes.T, (axes * spreads) @ axes.T
