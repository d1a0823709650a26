"""BPE-dropout (Provilkov et al., 2020), on token ids.

The paper skips merges while it segments. This undoes them afterwards, from the last one back, which
needs no text and costs next to nothing.
"""

from dataclasses import dataclass

import numpy as np

from uvr_nmt.text.sequences import Sequences


@dataclass(frozen=True)
class BpeDropout:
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
