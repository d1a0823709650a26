"""A split's sentence pairs, from any number of files in any of the formats."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from uvr_nmt.corpora import tables
from uvr_nmt.corpora.captions import image_name
from uvr_nmt.corpora.markup import read_sentences, read_tmx, read_xml
from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import plain
from uvr_nmt.util.reading import count_lines, kind_of, read_aligned, read_lines

DEV_SHARE, MAX_DEV = 0.05, 1000


class Pair(NamedTuple):
    source: str
    targets: tuple[str, ...]  # several, for a test set with several references
    photo: str


@dataclass(frozen=True)
class ParallelText:
    languages: tuple[str, str]
    source: list[Path]
    target: list[Path]
    file: list[Path]
    columns: tuple[str, str] | None
    image_ids: Path | None
    part: Literal["all", "train", "dev"] = "all"  # of a corpus that has no dev set
    reversed_direction: bool = False  # to read the first reference as the source
    rows: Literal["odd", "even"] | None = None  # to take every other pair
    is_word_list: bool = False  # whose two columns may have just a space between them

    def __str__(self) -> str:
        return " and ".join(map(str, [*self.source, *self.target, *self.file]))

    def pairs(self) -> Iterator[Pair]:
        pairs = self._part()
        if self.rows:
            pairs = islice(pairs, self.rows == "even", None, 2)
        if self.reversed_direction:
            return (Pair(p.targets[0], (p.source,), p.photo) for p in pairs)
        return pairs

    def _part(self) -> Iterator[Pair]:
        if self.part == "all":
            return self._with_photos()
        # Choosing by a hash of the source gives a random dev set that training does not repeat.
        hashes = np.unique(np.fromiter((sentence_hash(r[0]) for r in self._rows()), np.int64))
        if len(hashes) < 2:
            raise UserError(f"{self}: too few sentences to hold out a dev set")
        limit = hashes[max(1, min(MAX_DEV, int(DEV_SHARE * len(hashes))))]
        is_dev = self.part == "dev"
        return (p for p in self._with_photos() if (sentence_hash(p.source) < limit) == is_dev)

    def _with_photos(self) -> Iterator[Pair]:
        names = read_lines(self.image_ids) if self.image_ids else ()
        rows = self._rows()
        if (first := next(rows, None)) is None:
            raise UserError(f"{self} {'are' if self.source else 'is'} empty")
        for row, name in zip_longest(chain([first], rows), names):
            if row and (name is not None or not self.image_ids):
                yield Pair(row[0], row[1:], image_name(name) if name else "")
            elif self.image_ids and (row or name.strip()):
                raise UserError(
                    f"files of unequal length must pair line by line: {self.image_ids} has "
                    f"{count_lines(self.image_ids):,} lines, {self} "
                    f"{sum(1 for _ in self._rows()):,}"
                )

    def _rows(self) -> Iterator[tuple[str, ...]]:
        readers = [partial(read_sentences, language=code) for code in self.languages]
        if len(self.source) == 1:
            yield from read_aligned(*self.source, *self.target, readers=readers)
        else:
            for source, target in zip(self.source, self.target, strict=True):
                yield from read_aligned(source, target, readers=readers)
        for path in self.file:
            if kind_of(path) == ".tmx":
                yield from read_tmx(path, self.languages)
            elif kind_of(path) == ".xml":
                sources, references = (read_xml(path, code) for code in self.languages)
                if any(len(reference) != len(sources[0]) for reference in references):
                    raise UserError(
                        f"{path}: a reference has more or fewer segments than its source"
                    )
                # The files of one split must agree in their number of references.
                alone = len(self.file) == 1 and not self.source
                yield from zip(sources[0], *(references if alone else references[:1]), strict=True)
            else:
                names = tables.pair_columns(self.languages, self.columns)
                separators = tables.SEPARATORS + " " * self.is_word_list
                yield from (row[1:] for row in tables.read_columns(path, names, separators))


def sentence_hash(sentence: str) -> int:
    """Equal for sentences that differ only in case, spacing or the encoding of accents."""
    digest = hashlib.blake2b("".join(plain(sentence).lower().split()).encode(), digest_size=8)
    return int.from_bytes(digest.digest(), "little", signed=True)
