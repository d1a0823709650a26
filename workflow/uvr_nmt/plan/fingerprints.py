"""Hashes of the content of users' files and photo folders."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from uvr_nmt.atomic import write_lines
from uvr_nmt.reading import MIB, sha256
from uvr_nmt.visual.folder import list_files

REMEMBER_FROM = 16 * MIB
SETTLED_NS = 2_000_000_000  # some file systems' clocks tick this slowly


def fingerprint(path: Path, memory: Path) -> str:
    """Large inputs are read once, and their hashes kept in `memory`.

    Those are filed by ctime too, which moves on every change, even if `cp -p` sets mtime back.
    """
    files = sorted(list_files(path)) if path.is_dir() else [("", path.stat())]
    stamps = [(n, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for n, s in files]
    note = memory / _hash(os.fsencode(path.resolve()), stamps)
    with suppress(OSError):
        return note.read_text().strip()
    digest = _hash([(n, sha256(path / n)) for n, _ in files]) if path.is_dir() else sha256(path)
    settled = all(time.time_ns() - stat.st_ctime_ns > SETTLED_NS for _, stat in files)
    if settled and sum(stat.st_size for _, stat in files) >= REMEMBER_FROM:
        with suppress(OSError):  # a compute node may not write there, and then hashes again
            write_lines(note, [digest])
    return digest


def _hash(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
