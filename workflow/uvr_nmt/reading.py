"""Reading text one line at a time, so that no character can shift one file against another."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeVar

from xopen import xopen

from uvr_nmt.errors import UserError

T = TypeVar("T")


def decode_lines(stream: Iterable[bytes], name: object) -> Iterator[str]:
    """Lines end at LF alone: real corpora hold U+0085, U+2028 and CR inside sentences."""
    for number, line in enumerate(stream, 1):
        try:
            text = line.decode("utf-8-sig" if number == 1 else "utf-8")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{name}, line {number}: not UTF-8 text ({error.reason}). Save it as UTF-8."
            ) from None
        yield text.rstrip("\r\n")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or compressed file."""
    try:
        with xopen(path, "rb", threads=0) as file:
            yield from decode_lines(file, path)
    except UserError:
        raise
    except Exception as error:  # each decompressor has error classes of its own
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path}: cannot be read ({cause})") from None


def count_lines(path: Path) -> int:
    return sum(1 for _ in read_lines(path))


def read_json(path: Path) -> Any:
    try:
        return json.loads("\n".join(read_lines(path)))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None


def read_aligned(*paths: Path) -> Iterator[tuple[str, ...]]:
    """Line n of each file together. Blank lines that end all the files are not rows."""
    blank_rows = 0
    for row in zip_longest(*map(read_lines, paths)):
        if not any(line and not line.isspace() for line in row):
            blank_rows += 1
            continue
        if None in row:
            counts = (f"{path} has {count_lines(path):,} lines" for path in paths)
            raise UserError(f"files of unequal length must pair line by line: {', '.join(counts)}")
        if blank_rows:
            yield from [("",) * len(paths)] * blank_rows
            blank_rows = 0
        yield row


def blocks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while block := list(islice(iterator, size)):
        yield block


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
