"""An interpolated Kneser-Ney trigram model, in hash tables that numba can read."""

from typing import Any, NamedTuple

import numba
import numpy as np

from uvr_nmt.models.kernels.simd import kernel
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import BOS, EOS

DISCOUNT = 0.8
BITS = 21  # of a word's id in a key
MAX_TOKENS = 20_000_000  # that it learns from

# These allocate nothing, so reference counting is off. It would take most of their time.
hot = numba.njit(_nrt=False, error_model="numpy")


class Table(NamedTuple):
    keys: np.ndarray  # -1 where empty; its length is a power of two
    values: np.ndarray


class Trigrams(NamedTuple):
    """Natural logarithms, in back-off form. Each sentence follows two BOS."""

    unigrams: np.ndarray
    bigrams: Table
    trigrams: Table
    after_one: np.ndarray  # back-off weights
    after_two: Table


def learn_trigrams(text: Sequences, vocabulary: int) -> Trigrams:
    c = np.asarray(text.ids[:MAX_TOKENS], np.int64)
    b = np.where(np.r_[EOS, c[:-1]] == EOS, BOS, np.r_[EOS, c[:-1]])
    a = np.where(b == BOS, BOS, np.r_[BOS, b[:-1]])
    triples, counts = np.unique((a << BITS | b) << BITS | c, return_counts=True)
    # Lower orders count the distinct words that come before, and not occurrences.
    pairs, pair_of, continuations = np.unique(
        triples & ((1 << 2 * BITS) - 1), return_inverse=True, return_counts=True
    )
    last = pairs & ((1 << BITS) - 1)
    p1 = (np.bincount(last, minlength=vocabulary) + 0.1) / (len(pairs) + 0.1 * vocabulary)
    p2, firsts, weights1 = _interpolate(pairs, continuations, p1[last])
    p3, contexts, weights2 = _interpolate(triples, counts, p2[pair_of])
    after_one = np.zeros(vocabulary, np.float32)
    after_one[firsts] = np.log(weights1)
    bigrams, trigrams, after_two = (
        Table(*_fill(keys, np.log(values).astype(np.float32)))
        for keys, values in ((pairs, p2), (triples, p3), (contexts, weights2))
    )
    return Trigrams(np.log(p1).astype(np.float32), bigrams, trigrams, after_one, after_two)


def _interpolate(keys: np.ndarray, counts: np.ndarray, lower: np.ndarray) -> tuple[Any, Any, Any]:
    """Each n-gram's probability, and each context with the weight of the lower order after it."""
    contexts, context_of, kinds = np.unique(keys >> BITS, return_inverse=True, return_counts=True)
    totals = np.bincount(context_of, counts)
    weights = DISCOUNT * kinds / totals
    return (counts - DISCOUNT) / totals[context_of] + weights[context_of] * lower, contexts, weights


@hot
def log_probability(model: Trigrams, a: int, b: int, c: int) -> float:
    """The log-probability of word c after the words a and b."""
    pair = _find(model.bigrams.keys, b << BITS | c)
    if model.bigrams.keys[pair] >= 0:
        triple = _find(model.trigrams.keys, (a << BITS | b) << BITS | c)
        if model.trigrams.keys[triple] >= 0:
            return model.trigrams.values[triple]
        lower = model.bigrams.values[pair]
    else:
        lower = model.after_one[b] + model.unigrams[c]
    return lower + model.after_two.values[_find(model.after_two.keys, a << BITS | b)]


@numba.njit(inline="always")
def _find(keys: Any, key: int) -> int:
    """The key's slot, or the empty one where it would go."""
    slot = (key * 0x61C8864680B583EB >> 32) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] >= 0:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@kernel
def _fill(keys: Any, values: Any) -> Any:
    size = 1 << int(np.log2(len(keys)) + 2)
    slots, stored = np.full(size, -1, np.int64), np.zeros(size, np.float32)
    for i in range(len(keys)):
        slot = _find(slots, keys[i])
        slots[slot], stored[slot] = keys[i], values[i]
    return slots, stored
