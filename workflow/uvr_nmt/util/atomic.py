"""Outputs that appear whole or not at all, among them arrays that need not fit in memory."""

import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from uvr_nmt.errors import UserError

NOTE_EVERY_SECONDS = 10


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the target's does, because writers such as np.save go by the suffix.
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    old = path.with_name(f".old-{os.getpid()}-{path.name}")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():  # a rename cannot replace a folder with files in it
            path.rename(old)
        scratch.replace(path)
        _remove(old)
    finally:
        _remove(scratch)


def new_folder(path: Path) -> AbstractContextManager[Path]:
    """`replacing`, for a place that a user named, where nothing of theirs may be lost."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path}: is not empty. Name a new folder.")
    return replacing(path.resolve())


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_bytes(path: Path, data: bytes | memoryview) -> None:
    """Write and sync the bytes before the rename, so that a power cut cannot leave half a file."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=2, ensure_ascii=False)])


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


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
