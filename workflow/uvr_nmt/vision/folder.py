"""Finding named photos in a folder."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import plain

SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".heic",
    ".heif",
)  # HEIC is found, to be refused by name


def find_photos(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The path in `folder` of each name that has one.

    A name that is not a path there may still fit one file, in any subfolder, whatever its case,
    and with or without its extension.
    """
    found: dict[str, str] = {}
    loose: dict[str, list[str]] | None = None
    for name in names:
        if (folder / name).is_file():
            found[name] = name
            continue
        if loose is None:
            loose = _by_loose_name(folder)
        fitting = loose.get(name.casefold(), [])
        if len(fitting) > 1:
            raise UserError(f"{folder}: photo {name} could be {' or '.join(sorted(fitting)[:3])}")
        if fitting:
            found[name] = fitting[0]
    return found


def list_files(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """All that is under the folder and not hidden."""
    for entry in os.scandir(folder):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from list_files(Path(entry), f"{prefix}{entry.name}/")
        elif entry.is_file():
            yield prefix + entry.name, entry.stat()


def _by_loose_name(folder: Path) -> dict[str, list[str]]:
    files = defaultdict(list)
    for file, _ in list_files(folder):
        path = PurePosixPath(plain(file).casefold())
        if path.suffix in SUFFIXES:
            for name in {str(path), str(path.with_suffix("")), path.name, path.stem}:
                files[name].append(file)
    return files
