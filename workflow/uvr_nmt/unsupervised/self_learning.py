"""Alignment by self-learning (Artetxe et al., 2018): Procrustes and a new dictionary, in turn."""

import numpy as np

from uvr_nmt.unsupervised.csls import csls_nearest
from uvr_nmt.unsupervised.maps import normalise, procrustes

# The share of words that may be chosen as translations, and the rounds without progress that end
# each phase. Early on, chance shakes the map out of poor optima.
PHASES = ((0.1, 40), (0.2, 20), (0.4, 10), (0.8, 4), (1.0, 2))
PROGRESS, MAX_ROUNDS = 3e-4, 400
FEWEST_KEPT = 120  # words; among fewer, the nearest is mere chance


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
    """The last dictionary, and its pairs' mean cosine."""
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
