"""Jobs named by a hash of all that their results depend on.

Equal work gets the same folder and is done once. Changed work gets a new one and overwrites
nothing. A file counts by its content, so paths, like devices and threads, stay out of the key.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any

from uvr_nmt.reading import sha256


@dataclass(frozen=True)
class File:
    """A file or folder that a job reads."""

    path: Path
    digest: str
    needs: tuple[Path, ...] = ()  # the rule outputs that provide it


@dataclass(frozen=True)
class Job:
    stage: str
    key: str
    out: Path
    arguments: dict[str, Any]

    def __truediv__(self, name: str) -> File:
        """One of this job's outputs."""
        return File(self.out / name, f"{self.key}/{name}", (self.out / name,))

    def folder(self, *outputs: str) -> File:
        """This job's folder, for a reader of those outputs."""
        return File(self.out, self.key, tuple(self.out / name for name in outputs))

    def inside(self, name: str) -> File:
        """Something in this job's output, if that is one folder."""
        return File(self.out / name, f"{self.key}/{name}", (self.out,))

    @property
    def needs(self) -> list[str]:
        return sorted({str(path) for file in _files(self.arguments) for path in file.needs})

    @property
    def call(self) -> str:
        """The stage's name and its function's arguments, as JSON."""
        call = [self.stage, {"out": self.out, **self.arguments}]
        return _to_json(call, lambda file: str(file.path))


def key_of(stage: str, arguments: dict[str, Any]) -> str:
    text = _to_json([stage, arguments], lambda file: file.digest)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def fingerprint(path: Path) -> str:
    """A file's hash. A photo folder is too large to read, so names, sizes and times stand in."""
    if not path.is_dir():
        return sha256(path)
    return hashlib.sha256(repr(sorted(_listing(path, ""))).encode()).hexdigest()


def _listing(folder: Path, prefix: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _listing(Path(entry), f"{prefix}{entry.name}/")
        elif entry.is_file():
            yield prefix + entry.name, entry.stat().st_size, entry.stat().st_mtime_ns


def _files(value: Any) -> Iterator[File]:
    if isinstance(value, File):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files(item)


def _to_json(value: Any, show: Callable[[File], str]) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, File):
            return show(item)
        if is_dataclass(item) and not isinstance(item, type):
            return asdict(item)
        return os.fspath(item)

    return json.dumps(value, default=plain, sort_keys=True)
