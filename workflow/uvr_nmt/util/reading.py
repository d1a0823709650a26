"""Reading text one line at a time, so that no character can shift one file against another."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from safetensors import SafetensorError
from xopen import xopen

from uvr_nmt.errors import UserError

MIB = 1 << 20
BLOCK = 5000  # lines that are worked on at once
MAX_LINE, MAX_JSON = MIB, 512 * MIB
MAX_EXPANSION, SMALL = 200, 64 * MIB  # real text shrinks less than twenty-fold
COMPRESSED = (".gz", ".bz2", ".xz")
# Files that users take for plain text, by their first bytes.
OTHER_FORMATS = {
    rb"\xff\xfe|\xfe\xff|.\x00.\x00|\x00.\x00.": "UTF-16",
    rb"PK\x03\x04": "a zip archive, or an Office file that is not named .xlsx",
    rb"\xd0\xcf\x11\xe0": "an old Office file, such as .xls",
}

T = TypeVar("T")


def kind_of(path: Path) -> str:
    """The suffix that tells the format, such as `.tsv` for `pairs.TSV.gz`."""
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix


def check_expansion(name: object, packed: int, unpacked: int) -> None:
    if unpacked > max(SMALL, MAX_EXPANSION * packed):
        raise UserError(
            f"{name}: unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If that is right, unpack it yourself."
        )


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A plain or compressed file's bytes. Whatever goes wrong in the block names the file."""
    try:
        if (
            path.suffix.lower() in COMPRESSED
        ):  # check its size first, which is quicker than reading lines
            with xopen(path, "rb", threads=0) as file:
                unpacked = 0
                while block := file.read(MIB):
                    check_expansion(path, path.stat().st_size, unpacked := unpacked + len(block))
        with xopen(path, "rb", threads=0) as file:
            yield file
    except UserError:
        raise
    except Exception as error:  # each decompressor and parser has error classes of its own
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path}: cannot be read ({cause})") from None


def decode_lines(
    stream: Iterable[bytes], name: object, first: int = 1, errors: str = "strict"
) -> Iterator[str]:
    """Lines end at LF alone: real corpora hold U+0085, U+2028 and CR inside sentences."""
    for number, line in enumerate(stream, first):
        if len(line) > MAX_LINE:
            raise UserError(f"{name}, line {number}: longer than the limit of 1 MiB")
        text = _decode(line, name, number, errors)
        if number == 1 and line.count(b"\r") > 1 and not line.endswith(b"\n"):
            raise UserError(f"{name}: its lines end with CR alone. Save it with LF or CRLF.")
        yield text.rstrip("\r\n")


def read_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    with opened(path) as file:
        yield from decode_lines(iter(partial(file.readline, MAX_LINE + 1), b""), path, 1, errors)


def count_lines(path: Path) -> int:
    return sum(1 for _ in read_lines(path))


def read_text(path: Path) -> str:
    """A whole document, whose lines may be of any length."""
    with opened(path) as file:
        data = bytearray()
        while block := file.read(MIB):
            data += block
            if len(data) > MAX_JSON:
                raise UserError(f"{path}: larger than the limit of {MAX_JSON // MIB} MiB")
    return _decode(data, path, 1)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise UserError(f"{path}: not usable JSON (it is nested too deeply)") from None


def read_aligned(
    *paths: Path, readers: Sequence[Callable[[Path], Iterable[str]]] = (read_lines,)
) -> Iterator[tuple[str, ...]]:
    """Line n of each file together. Blank lines that end all the files are not rows.

    Each file has its own reader, and the last of them serves all the files that remain.
    """
    files = list(zip(paths, chain(readers, repeat(readers[-1])), strict=False))
    blank_rows = 0
    for row in zip_longest(*(read(path) for path, read in files)):
        if not any(line and not line.isspace() for line in row):
            blank_rows += 1
            continue
        if None in row:
            counts = (f"{path} has {sum(1 for _ in read(path)):,} lines" for path, read in files)
            raise UserError(f"files of unequal length must pair line by line: {', '.join(counts)}")
        for _ in range(blank_rows):
            yield ("",) * len(paths)
        blank_rows = 0
        yield row


def blocks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while block := list(islice(iterator, size)):
        yield block


def sha256(path: Path, unpacked: bool = False) -> str:
    with opened(path) if unpacked else path.open("rb") as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()


def _decode(data: bytes | bytearray, name: object, line: int, errors: str = "strict") -> str:
    try:
        for start, what in OTHER_FORMATS.items() if line == 1 else ():
            if re.match(start, data, re.DOTALL):
                raise UnicodeDecodeError("utf-8", b"", 0, 0, f"it is {what}")
        return data.decode(errors=errors).removeprefix(
            "\ufeff"
        )  # concatenated files have one at each join
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise UserError(
            f"{name}, line {line}: not UTF-8 text ({error.reason}). Save it as UTF-8."
        ) from None


@contextmanager
def read_versioned(path: Path, newest: int, kind: str) -> Iterator[dict[str, Any]]:
    """Yield the manifest. Whatever the block then fails to read is reported as damage."""
    if not path.is_file():
        raise UserError(f"{path.parent}: holds no {kind}, for it has no {path.name}")
    manifest = read_json(path)
    try:
        if manifest["format"] > newest:
            raise UserError(
                f"{path}: this {kind} has format {manifest['format']}, newer than the {newest} "
                "that this uvr-nmt reads. Upgrade uvr-nmt."
            )
        yield manifest
    except (OSError, EOFError, LookupError, TypeError, ValueError, SafetensorError) as error:
        raise UserError(f"{path.parent}: this {kind} is damaged ({error!r})") from None
