"""Hashes of the content of users' files and folders, as a plan takes them and a job checks them."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import MANIFEST, Manifest
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import MIB, sha256
from uvr_nmt.vision.folder import SUFFIXES, find_photos, list_files

REMEMBER_FROM = 16 * MIB
SETTLED_NS = 2_000_000_000  # some file systems' clocks tick this slowly

InputKind = Literal["any", "photos", "model"]


@dataclass(frozen=True)
class UserInput:
    """A file, or those files of a folder that a run uses."""

    path: Path
    memory: Path  # where the hashes of large inputs are kept, so that each is read once
    kind: InputKind = "any"
    listing: Captions | None = None  # the file that names the photos, if it is on disk already

    def fingerprint(self) -> str:
        is_folder = self.path.is_dir()
        files = [
            (name, (self.path / name).stat()) for name in (self._used() if is_folder else [""])
        ]
        # ctime moves on every change, even if `cp -p` sets mtime back.
        stamps = [(n, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for n, s in files]

        def digest() -> str:
            hashes = [(name, sha256(self.path / name)) for name, _ in files]
            return hash_of(hashes) if is_folder else hashes[0][1]

        settled = all(time.time_ns() - stat.st_ctime_ns > SETTLED_NS for _, stat in files)
        if settled and sum(stat.st_size for _, stat in files) >= REMEMBER_FROM:
            note = hash_of(os.fsencode(self.path.resolve()), stamps)
            return remembered(self.memory / note, digest)
        return digest()

    def _used(self) -> list[str]:
        if self.listing:
            with suppress(UserError):  # the job that lists the photos will report it
                names = {caption.image for caption in self.listing.read()} - {""}
                return sorted(find_photos(self.path, names).values())
        if self.kind == "model" and (files := Manifest.load(self.path).files):
            return [name for name in (MANIFEST, *files) if (self.path / name).exists()]
        every = sorted(name for name, _ in list_files(self.path))
        return [name for name in every if self.kind != "photos" or name.lower().endswith(SUFFIXES)]


def remembered(note: Path, compute: Callable[[], str]) -> str:
    with suppress(OSError):
        return note.read_text().strip()
    value = compute()
    with suppress(OSError):  # a compute node may not write there, and then computes it again
        write_lines(note, [value])
    return value


def hash_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
