"""The paper's noise: some words dropped, and the rest shuffled a little."""

import numpy as np

from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS


def add_noise(text: Sequences, drop: float, reach: int, random: np.random.Generator) -> Sequences:
    """No word moves more than `reach` places, and no sentence loses all of its words."""
    sentence = np.arange(len(text)).repeat(text.lengths())
    is_end, chance = text.ids == EOS, random.random(len(text.ids))
    chance[is_end] = -1
    luckiest = np.maximum.reduceat(chance, text.offsets[:-1])[sentence]
    kept = is_end | (chance >= np.minimum(drop, luckiest))
    ids, sentence = text.ids[kept], sentence[kept]
    places = np.arange(len(ids)) + random.uniform(0, reach + 1, len(ids))
    order = np.lexsort((places, ids == EOS, sentence))
    return Sequences(ids[order], np.r_[0, np.flatnonzero(ids == EOS) + 1])
