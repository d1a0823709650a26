"""Sentences as token ids: one flat array and each sentence's offset, both memory-mapped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from uvr_nmt.text.special import PAD
from uvr_nmt.util.atomic import replacing


@dataclass(frozen=True)
class Sequences:
    """Sentence i is `ids[offsets[i]:offsets[i + 1]]`, and ends with EOS."""

    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> Self:
        ids = np.fromiter(chain.from_iterable(sentences), np.int32)
        return cls(ids, np.cumsum([0, *map(len, sentences)]))

    @classmethod
    def concatenate(cls, texts: Sequence["Sequences"]) -> Self:
        lengths = np.concatenate([text.lengths() for text in texts])
        return cls(np.concatenate([text.ids for text in texts]), np.r_[0, np.cumsum(lengths)])

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(np.load(path, mmap_mode="r"), np.load(_offsets_of(path), mmap_mode="r"))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets).astype(np.int32)

    def tolist(self) -> list[list[int]]:
        ids, offsets = self.ids.tolist(), self.offsets.tolist()
        return [ids[offsets[i] : offsets[i + 1]] for i in range(len(self))]

    def take(self, rows: np.ndarray) -> "Sequences":
        starts, lengths = self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.r_[0, np.cumsum(lengths)]
        places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        return Sequences(np.asarray(self.ids[places]), offsets)

    def joined(self, count: int) -> "Sequences":
        """Each `count` sentences in a row as one."""
        rows = np.arange(1, len(self) + 1)
        is_last = (rows % count == 0) | (rows == len(self))
        ids = np.delete(self.ids, self.offsets[1:][~is_last] - 1)
        return Sequences(ids, np.r_[0, (self.offsets[1:] - np.cumsum(~is_last))[is_last]])

    def sample(self, limit: int) -> "Sequences":
        """At most that many sentences, at even steps."""
        return self.take(np.arange(0, len(self), -(-len(self) // limit)))

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Those sentences as [rows, longest], padded on the right."""
        starts, ends = self.offsets[rows, None], self.offsets[rows + 1, None]
        places = starts + np.arange((ends - starts).max())
        return np.where(places < ends, self.ids[np.minimum(places, ends - 1)], PAD).astype(np.int64)


def token_batches(lengths: np.ndarray, tokens: int) -> list[slice]:
    """Cut ascending lengths into batches of at most `tokens`, counting padding.

    A sentence longer than that is a batch of its own.
    """
    batches = []
    start = 0
    while start < len(lengths):
        window = lengths[start : start + max(1, tokens // int(lengths[start]))]
        fitting = np.count_nonzero(window * np.arange(1, len(window) + 1) <= tokens)
        batches.append(slice(start, start + max(1, int(fitting))))
        start = batches[-1].stop
    return batches


def batches_by_length(lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """The rows of each batch, from the shortest sentences to the longest."""
    order = np.argsort(lengths, kind="stable")
    return [order[cut] for cut in token_batches(lengths[order], tokens)]


def write_sequences(path: Path, parts: Iterable[Sequences]) -> None:
    """Write `path` and its offsets file as `.npy`, holding one part's ids at a time."""
    offsets = [np.zeros(1, np.int64)]
    header = {"descr": "<i4", "fortran_order": False, "shape": (0,)}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        total = 0
        for part in parts:
            file.write(part.ids.astype("<i4", copy=False).tobytes())
            offsets.append(total + part.offsets[1:])
            total += len(part.ids)
        file.seek(0)  # NumPy pads the header so that the length can grow in place
        np.lib.format.write_array_header_1_0(file, header | {"shape": (total,)})
    with replacing(_offsets_of(path)) as scratch:
        np.save(scratch, np.concatenate(offsets))


def _offsets_of(path: Path) -> Path:
    return path.with_suffix(".offsets.npy")
