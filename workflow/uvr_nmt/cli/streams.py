"""Standard input and output, as UTF-8 whatever the locale."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.reading import blocks, decode_lines, read_lines

BLOCK = 10_000  # lines: enough to batch by length, and few enough to hold

Input = Annotated[
    Path | None, typer.Option("--input", "-i", help="Read this file, not standard input.")
]


def input_blocks(path: Path | None) -> Iterator[list[str]]:
    if path:
        return blocks(read_lines(path), BLOCK)
    lines = decode_lines(sys.stdin.buffer, "standard input")
    return blocks(lines, 1 if sys.stdin.isatty() else BLOCK)


def emit(lines: Iterable[str]) -> None:
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
    sys.stdout.buffer.flush()
