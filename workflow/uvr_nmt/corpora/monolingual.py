"""One language's sentences: from files of its own, or from one side of a parallel corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from uvr_nmt.corpora.captions import photo_id
from uvr_nmt.corpora.markup import read_sentences
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.util.reading import read_lines


@dataclass(frozen=True)
class TextFiles:
    language: str
    files: list[Path]

    def __str__(self) -> str:
        return " and ".join(map(str, self.files))

    def sentences(self) -> Iterator[str]:
        return chain.from_iterable(read_sentences(path, self.language) for path in self.files)


@dataclass(frozen=True)
class Half:
    """Lample et al.'s protocol: each language has a different half of a corpus's photos."""

    seed: int
    more: list[Path]  # other sentences in this language, line for line with the corpus


@dataclass(frozen=True)
class OneSide:
    text: ParallelText
    side: int
    half: Half | None = None

    @property
    def language(self) -> str:
        return self.text.languages[self.side]

    def __str__(self) -> str:
        return f"the `{self.language}` {'half' if self.half else 'side'} of {self.text}"

    def sentences(self) -> Iterator[str]:
        own = (pair.targets[0] if self.side else pair.source for pair in self.text.pairs())
        if not self.half:
            return own
        columns = [list(own), *(list(read_lines(path)) for path in self.half.more)]
        for path, column in zip(self.half.more, columns[1:], strict=True):
            if len(column) != len(columns[0]):
                raise UserError(f"{path}: has {len(column):,} lines, not {len(columns[0]):,}")
        rows = self.photos_by_row()
        return (column[row] for column in columns for row in rows)

    def photos_by_row(self) -> dict[int, str]:
        """The rows of its half, each with its photo. A pair that has none is a group by itself."""
        assert self.half
        pairs = enumerate(self.text.pairs(), 1)
        groups = [photo_id(pair.photo) or f"line {number}" for number, pair in pairs]
        shuffled = np.random.default_rng(self.half.seed).permutation(sorted(set(groups)))
        own = set(np.array_split(shuffled, 2)[self.side].tolist())
        return {row: group for row, group in enumerate(groups) if group in own}


MonolingualText = TextFiles | OneSide
