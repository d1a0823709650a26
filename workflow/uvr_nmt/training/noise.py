"""Random changes to a batch: the noise of denoising, tags, and BPE-dropout."""

from dataclasses import dataclass

import numpy as np

from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import BOS, EOS


def add_noise(text: Sequences, drop: float, reach: int, random: np.random.Generator) -> Sequences:
    """Drop some words, but never all, and move the rest by at most `reach` places."""
    sentence = np.arange(len(text)).repeat(text.lengths())
    is_end, chance = text.ids == EOS, random.random(len(text.ids))
    chance[is_end] = -1
    luckiest = np.maximum.reduceat(chance, text.offsets[:-1])[sentence]
    kept = is_end | (chance >= np.minimum(drop, luckiest))
    ids, sentence = text.ids[kept], sentence[kept]
    places = np.arange(len(ids)) + random.uniform(0, reach + 1, len(ids))
    order = np.lexsort((places, ids == EOS, sentence))
    return Sequences(ids[order], np.r_[0, np.flatnonzero(ids == EOS) + 1])


@dataclass(frozen=True)
class WordNoise:
    """Lample et al.'s (2018), with their values."""

    drop: float = 0.1
    reach: int = 3

    def __call__(self, text: Sequences, random: np.random.Generator) -> Sequences:
        return add_noise(text, self.drop, self.reach, random)


def tag_sources(
    sources: Sequences, targets: Sequences, random: np.random.Generator
) -> tuple[Sequences, Sequences]:
    """Mark the sources as synthetic (Caswell et al., 2019), by BOS, which no other source has."""
    offsets = sources.offsets + np.arange(len(sources) + 1)
    return Sequences(np.insert(sources.ids, sources.offsets[:-1], BOS), offsets), targets


@dataclass(frozen=True)
class BpeDropout:
    """BPE-dropout (Provilkov et al., 2020), on token ids.

    The paper skips merges while it segments. This undoes them afterwards, from the last one back,
    which needs no text and costs next to nothing.
    """

    halves: np.ndarray  # [vocabulary, 2], or -1 for a piece that has none
    p: float

    def __call__(
        self, sources: Sequences, targets: Sequences, random: np.random.Generator
    ) -> tuple[Sequences, Sequences]:
        return self.split(sources, random), self.split(targets, random)

    def split(self, sentences: Sequences, random: np.random.Generator) -> Sequences:
        """Split each piece with probability p, and then each of its halves likewise."""
        ids, offsets = sentences.ids, sentences.offsets
        splitting = np.ones(len(ids), bool)
        while splitting.any():
            splitting &= (self.halves[ids, 0] >= 0) & (random.random(len(ids)) < self.p)
            halves, sizes = self.halves[ids[splitting]], 1 + splitting
            ids, splitting = np.repeat(ids, sizes), np.repeat(splitting, sizes)
            ids[splitting] = halves.ravel()
            offsets = np.r_[0, np.cumsum(sizes)][offsets]
        return Sequences(ids, offsets)
