"""Writing a `.npy` array that need not fit in memory."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import replacing, write_lines

NOTE_EVERY_SECONDS = 10


@contextmanager
def filling(path: Path, dtype: type[np.generic], shape: tuple[int, int]) -> Iterator[np.ndarray]:
    """Yield a memory-mapped array that becomes `path` if the block succeeds."""
    with replacing(path) as scratch:
        array = np.lib.format.open_memmap(scratch, "w+", dtype, shape)
        reserve(scratch)
        yield array
        array.flush()


class Growing:
    """An array that is filled from the top, in a folder that says how far it has got."""

    def __init__(self, folder: Path, dtype: type[np.generic], shape: tuple[int, int]) -> None:
        self.file, self._note = folder / "rows.npy", folder / "done"
        self.done = int(self._note.read_text()) if self._note.exists() and self.file.exists() else 0
        folder.mkdir(parents=True, exist_ok=True)
        self._array = np.lib.format.open_memmap(
            self.file, "r+" if self.done else "w+", dtype, shape
        )
        reserve(self.file)
        self.save()

    def append(self, rows: np.ndarray) -> None:
        self._array[self.done : self.done + len(rows)] = rows
        self.done += len(rows)
        if time.monotonic() - self._saved > NOTE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        self._array.flush()
        write_lines(self._note, [str(self.done)])
        self._saved = time.monotonic()


@contextmanager
def resuming(path: Path, dtype: type[np.generic], shape: tuple[int, int]) -> Iterator[Growing]:
    """Like `filling`, but what a failed or killed try has written is kept for the next."""
    array = Growing(path.with_name("resume"), dtype, shape)
    try:
        yield array
    finally:
        array.save()
    array.file.replace(path)
    shutil.rmtree(array.file.parent)


def reserve(path: Path) -> None:
    """Claim a new array's disk space now. A full disk would later kill the process outright."""
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
