"""Two columns of a CSV, TSV, JSON Lines or Parquet file. Every cell stays text."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from uvr_nmt.errors import UserError
from uvr_nmt.reading import MAX_LINE, check_expansion, kind_of, opened, read_lines

KINDS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
SEPARATORS = "\t,;|"
HEAD = 20  # lines in which the header is looked for, below any title
SPREADSHEET_QUOTED = re.compile(r'"((?:[^"]|"")*""(?:[^"]|"")*)"')
# One row of Flickr30k's results.csv has spaces in place of its second separator.
FLICKR30K_SLIP = re.compile(r"^(\d+\.jpg\| ?\d)   ")

Names = Sequence[Sequence[str]]  # for each column, what it may be called, best first
Row = tuple[int, str, str]  # its line, and the two cells


def read_columns(path: Path, names: Names) -> Iterator[Row]:
    """Columns are found by name, in any case. A file of just two needs no header."""
    kind = kind_of(path)
    if kind == ".parquet":
        return _from_records(path, _parquet(path), names, "row")
    if kind in (".jsonl", ".ndjson"):
        return _from_records(path, _json_lines(path), names, "line")
    return _delimited(path, names)


def has_header(path: Path, names: Names) -> bool:
    return _find_header(list(islice(read_lines(path), 1)), names) is not None


def _delimited(path: Path, names: Names) -> Iterator[Row]:
    lines = read_lines(path)
    head = list(islice(lines, HEAD))
    skip, separator, width, places = _find_header(head, names) or _headless(path, head, names)
    quoted = separator in ",;" or (skip > 0 and head[skip - 1].startswith('"'))
    rows = _cells(path, chain(head[skip:], lines), skip, separator, quoted)
    for number, cells in rows:
        if not any(map(str.strip, cells)) or _places(cells, names) == places:
            continue  # a blank row, or the header again where files were joined
        if len(cells) <= max(places) or any(map(str.strip, cells[width:])):
            rule = "must be in quotes" if quoted else "is not allowed"
            raise UserError(
                f"{path}, line {number}: has {len(cells)} columns, not {width}. "
                f"A cell that holds a line break or the separator {separator!r} {rule}."
            )
        yield number, _clean(cells[places[0]]), _clean(cells[places[1]])


def _cells(
    path: Path, lines: Iterator[str], skipped: int, separator: str, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    if not quoted:  # a corpus has lone quotation marks, which would swallow the rows after them
        for number, line in enumerate(lines, skipped + 1):
            cells = FLICKR30K_SLIP.sub(r"\1|", line).split(separator)
            yield number, [_unquote(cell) for cell in cells] if '""' in line else cells
        return
    csv.field_size_limit(MAX_LINE)
    ended = (f"{line.rstrip(' ')}\n".replace("\r", " ") for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    number = skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number}: its quotation marks do not pair ({error})"
        ) from None


def _unquote(cell: str) -> str:
    match = SPREADSHEET_QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _find_header(head: list[str], names: Names) -> tuple[int, str, int, list[int]] | None:
    """Lines to skip, the separator, the number of columns, and the places of the two."""
    for number, line in enumerate(head, 1):
        for separator in SEPARATORS:
            cells = line.split(separator)
            if places := _places(cells, names):
                return number, separator, len(cells), places
    return None


def _headless(path: Path, head: list[str], names: Names) -> tuple[int, str, int, list[int]]:
    rows = [line.replace("\r", " ") for line in head if line.strip()]
    fitting = []
    for separator in SEPARATORS:
        quoting: Any = csv.QUOTE_MINIMAL if separator in ",;" else csv.QUOTE_NONE
        table = list(csv.reader(rows, delimiter=separator, quoting=quoting))
        if all(len(cells) == 2 for cells in table) or (separator == "\t" and "\t" in rows[0]):
            fitting.append((separator, table))
    if not rows:
        return 0, "\t", 2, [0, 1]
    if fitting:
        separator, (first, *_) = fitting[0]
        numbered = [int(options[0]) - 1 for options in names if options[0].isdecimal()]
        if len(numbered) == 2:
            return 0, separator, len(first), numbered
        # Two lone words are more likely a header that we do not know, perhaps in the other order.
        if len(first) == 2 and not all(re.fullmatch(r"[\w-]+", cell.strip()) for cell in first):
            return 0, separator, 2, [0, 1]
    raise _no_columns(f"{path}, line 1", names, rows[0][:80])


def _from_records(
    path: Path, records: Iterator[tuple[int, Any]], names: Names, unit: str
) -> Iterator[Row]:
    for number, record in records:
        fields = dict(_flatten(record)) if isinstance(record, Mapping) else {}
        if not (places := _places(list(fields), names)):
            raise _no_columns(f"{path}, {unit} {number}", names, ", ".join(fields))
        first, second = (list(fields.values())[place] for place in places)
        for value in second if isinstance(second, list) else [second]:  # a photo's captions
            if not all(isinstance(cell, str | int | None) for cell in (first, value)):
                raise UserError(
                    f"{path}, {unit} {number}: {first!r:.40}, {value!r:.40} is not text"
                )
            yield number, _clean(first), _clean(value)


def _flatten(record: Mapping) -> Iterator[tuple[str, Any]]:
    """Hugging Face's corpora keep both sides under `translation`."""
    for key, value in record.items():
        yield from _flatten(value) if isinstance(value, Mapping) else [(key, value)]


def _json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                yield number, json.loads(line, parse_float=str)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise UserError(f"{path}, line {number}: not valid JSON ({cause})") from None


def _parquet(path: Path) -> Iterator[tuple[int, Any]]:
    import pyarrow.parquet as pq

    with opened(path) as file:
        table = pq.ParquetFile(file)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_expansion(path, path.stat().st_size, sum(g.total_byte_size for g in groups))
        batches = table.iter_batches(batch_size=256)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)


def _places(cells: Sequence[str], names: Names) -> list[int] | None:
    found = [_label(cell) if len(cell) < 100 else "" for cell in cells]
    places = []
    for options in names:
        if not (matches := [name for name in map(_label, options) if name in found]):
            return None
        places.append(found.index(matches[0]))
    return places


def _label(cell: str) -> str:
    label = unicodedata.normalize("NFC", cell).strip().strip('"').strip().casefold()
    return label.replace(" ", "_").replace("-", "_")


def _clean(cell: str | int | None) -> str:
    """One line of text that UTF-8 can hold, which JSON's lone surrogates are not."""
    text = "" if cell is None else str(cell)
    return text.replace("\r\n", " ").replace("\n", " ").strip().encode(errors="replace").decode()


def _no_columns(where: str, names: Names, found: str) -> UserError:
    wanted = ", and one called ".join(
        " or ".join(f"`{n}`" for n in options[:3]) for options in names
    )
    return UserError(
        f"{where}: needs a column called {wanted}, but has: {found}\n"
        "Rename them, or give their names in `columns`."
    )
