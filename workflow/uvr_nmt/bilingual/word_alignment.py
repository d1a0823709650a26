"""Which words translate each other in sentence pairs, by IBM Model 1 with a diagonal prior."""

import numpy as np
from scipy import sparse

from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import UNK

ROUNDS = 6
DIAGONAL = 2.0  # how strongly a word is drawn to its own place in the other sentence
UNLINKED = 0.1  # the prior chance that a word has no partner
SMOOTHING = 0.01  # keeps a rare word from claiming all the words that it happens to meet
SURE = 0.4  # the chance of a link that each direction must find


def count_links(source: Sequences, target: Sequences, sizes: tuple[int, int]) -> sparse.csr_array:
    """How often each source word is linked to each target word, by both directions' models."""
    lengths = source.lengths().astype(np.int64) - 1, target.lengths().astype(np.int64) - 1
    # One cell for each source place and target place of each pair.
    cells = lengths[0] * lengths[1]
    pair = np.arange(len(source)).repeat(cells)
    i, j = np.divmod(np.arange(len(pair)) - (cells.cumsum() - cells)[pair], lengths[1][pair])
    distance = abs((i + 0.5) / lengths[0][pair] - (j + 0.5) / lengths[1][pair])
    i, j, prior = source.offsets[pair] + i, target.offsets[pair] + j, np.exp(-DIAGONAL * distance)
    a, b = source.ids[i].astype(np.int64), target.ids[j].astype(np.int64)
    forward, backward = _posteriors(a, b, j, prior), _posteriors(b, a, i, prior)
    sure = (np.minimum(forward, backward) > SURE) & (np.minimum(a, b) > UNK)
    return sparse.csr_array((np.ones(np.count_nonzero(sure)), (a[sure], b[sure])), sizes)


def mutual_best(links: sparse.csr_array) -> np.ndarray:
    """[pairs, 2]: the words that are each other's commonest partners."""
    rows = np.flatnonzero(links.sum(1))
    columns = links.argmax(1)[rows]
    return np.column_stack([rows, columns])[links.argmax(0)[columns] == rows]


def _posteriors(
    given: np.ndarray, words: np.ndarray, places: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """For each cell, the chance that the word at its place was written for its `given` word."""
    size = words.max(initial=0) + 1
    entries, entry = np.unique(given * size + words, return_inverse=True)
    prior = (1 - UNLINKED) * prior / np.bincount(places, prior)[places]
    frequencies = np.bincount(words, prior)
    unlinked = UNLINKED * frequencies[words] / frequencies.sum()
    distinct = max(1, int(np.count_nonzero(frequencies)))
    probabilities = np.full(len(entries), 1 / distinct)
    for _ in range(ROUNDS):
        joint = prior * probabilities[entry]
        posteriors = joint / (np.bincount(places, joint)[places] + unlinked)
        counts = np.bincount(entry, posteriors)
        totals = np.bincount(entries // size, counts) + SMOOTHING * distinct
        probabilities = counts / totals[entries // size]
    return posteriors
