"""Linear maps from the vectors x to the vectors z, given [pairs, 2] of their rows.

Self-learning (Artetxe et al., 2018) finds the pairs too, by Procrustes and induction in turn.
"""

import numpy as np

from uvr_nmt.bilingual.csls import csls_nearest, unit

# The share of words that may be chosen as translations, and the rounds without progress that end
# each phase. Early on, chance shakes the map out of poor optima.
PHASES = ((0.1, 40), (0.2, 20), (0.4, 10), (0.8, 4), (1.0, 2))
PROGRESS, MAX_ROUNDS = 3e-4, 400
FEWEST_KEPT = 120  # words; with fewer to choose from, the nearest is a matter of chance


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


def similarity_seed(x: np.ndarray, z: np.ndarray, words: int) -> np.ndarray:
    """Pair words whose similarities to their own language, once sorted, look alike."""

    def profiles(vectors: np.ndarray) -> np.ndarray:
        u, s, _ = np.linalg.svd(vectors[: min(words, len(x), len(z))], full_matrices=False)
        ordered = np.sort((u * s) @ u.T, axis=1)
        return normalise(ordered)

    return _induce(profiles(x), profiles(z), 1, np.random.default_rng(0))[0]


def self_learn(
    x: np.ndarray, z: np.ndarray, pairs: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return the last dictionary that it induces, and the mean cosine of its pairs."""
    for share, patience in PHASES:
        best, waited, trend = -np.inf, 0, None
        for _ in range(MAX_ROUNDS):
            pairs, objective = _induce(x @ procrustes(x, z, pairs), z, share, random)
            # A sample of the words makes each round's objective noisy.
            trend = objective if trend is None else trend + share * (objective - trend)
            best, waited = (trend, 0) if trend > best + PROGRESS else (best, waited + 1)
            if waited >= patience:
                break
    return pairs, objective


def _induce(
    x: np.ndarray, z: np.ndarray, share: float, random: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each word's nearest on the other side, among a random share of the words there.

    The paper drops single scores at random. Dropping whole words spares computing them.
    """

    def one_way(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        kept = random.permutation(len(b))[: max(FEWEST_KEPT, round(share * len(b)))]
        return np.column_stack([np.arange(len(a)), kept[csls_nearest(a, b[kept])[1][:, 0]]])

    pairs = np.concatenate([one_way(x, z), one_way(z, x)[:, ::-1]])
    return pairs, float(np.einsum("ij,ij", x[pairs[:, 0]], z[pairs[:, 1]]) / len(pairs))
