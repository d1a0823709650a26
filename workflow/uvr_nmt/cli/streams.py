"""Standard input and output, as UTF-8 whatever the locale."""

import io
import os
import select
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.util.reading import MAX_LINE, decode_lines, read_lines

# A block is large enough to be batched by length, and small enough to hold in memory.
BLOCK_LINES, BLOCK_SIZE = 10_000, 1 << 20

Input = Annotated[
    Path | None, typer.Option("--input", "-i", help="Read this file, not standard input.")
]


def input_blocks(path: Path | None) -> Iterator[list[str]]:
    """Standard input is passed on whenever it pauses, so that a line gets its answer at once."""
    if path:
        yield from _blocks(read_lines(path))
        return
    number = 1
    for data in _bursts(sys.stdin.fileno()):
        yield from _blocks(decode_lines(io.BytesIO(data), "standard input", number))
        number += data.count(b"\n")


def emit(lines: Iterable[str]) -> None:
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
    sys.stdout.buffer.flush()


def _blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        size += len(line)
        if len(block) == BLOCK_LINES or size >= BLOCK_SIZE:
            yield block
            block, size = [], 0
    if block:
        yield block


def _bursts(descriptor: int) -> Iterator[bytes]:
    """The whole lines that have arrived."""
    data = b""
    while more := os.read(descriptor, BLOCK_SIZE):
        data += more
        if len(data) >= BLOCK_SIZE or not select.select([descriptor], [], [], 0.002)[0]:
            end = data.rfind(b"\n") + 1
            end = len(data) if len(data) - end > MAX_LINE else end  # to be refused
            yield data[:end]
            data = data[end:]
    yield data
