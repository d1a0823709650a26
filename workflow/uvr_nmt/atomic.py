"""Outputs that appear whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from uvr_nmt.errors import UserError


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
    """They reach the disk before the rename does, so that not even a power cut leaves half."""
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
