"""Two columns of a CSV, TSV, Excel, JSON Lines or Parquet file. Every cell stays text."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from uvr_nmt.corpora.language import codes_of, is_language_name, names_of
from uvr_nmt.errors import UserError
from uvr_nmt.util.reading import MAX_LINE, check_expansion, kind_of, opened, read_lines

KINDS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
SEPARATORS = "\t,;|"
HEAD = 20  # lines in which the header is looked for, below any title
LONGEST_LABEL = 60
LABEL_WORD = re.compile(r"[^\W_]+")
HEADER_WORDS = frozenset("text texts sentence sentences segment phrase word language in".split())
SPREADSHEET_QUOTED = re.compile(r'"((?:[^"]|"")*""(?:[^"]|"")*)"')
# One row of Flickr30k's results.csv has spaces in place of its second separator.
FLICKR30K_SLIP = re.compile(r"^(\d+\.jpg\| ?\d)   ")


@dataclass(frozen=True)
class Column:
    """What a column may be called."""

    labels: tuple[str, ...]  # best first
    language_names: frozenset[str] = frozenset()  # as in `German`, or `Text (German)`

    @lru_cache(maxsize=1024)  # noqa: B019 (there are few columns, and JSON asks for each record)
    def rank(self, label: str) -> int | None:
        """How well a label fits, from 0 for the best."""
        exact = list(map(_label, self.labels))
        if label in exact:
            return exact.index(label)
        words = LABEL_WORD.findall(label)
        rest = "_".join(word for word in words if word not in HEADER_WORDS)
        if rest in exact:
            return len(exact) + exact.index(rest)
        is_named = rest in self.language_names or (
            len(words) <= 2 and not self.language_names.isdisjoint(words)
        )
        return 2 * len(exact) if is_named else None


Names = Sequence[Column]
Row = tuple[int, str, str]  # its line, and the two cells
Layout = tuple[
    int, str, int, list[int]
]  # lines to skip, separator, width, and the two wanted columns


def pair_columns(languages: tuple[str, str], given: tuple[str, str] | None = None) -> Names:
    """The source's and the target's columns, by the names that the user gave or the usual ones."""
    if given:
        return [Column((name,)) for name in given]
    usual = ("source", "src", "original", "term"), ("target", "tgt", "trg", "translation")
    return [
        Column((code, *labels, *codes_of(code)), names_of(code, languages))
        for code, labels in zip(languages, usual, strict=True)
    ]


def read_columns(path: Path, names: Names, separators: str = SEPARATORS) -> Iterator[Row]:
    """Columns are found by name, in any case. A file of just two needs no header."""
    kind = kind_of(path)
    if kind == ".parquet":
        return _from_records(path, _parquet(path), names, "row")
    if kind in (".jsonl", ".ndjson"):
        return _from_records(path, _json_lines(path), names, "line")
    if kind == ".xlsx":
        return _workbook(path, names)
    lines = read_lines(path)
    if " " in separators:
        lines = (line.strip(" ") for line in lines)
    return _delimited(path, lines, names, separators)


def has_header(lines: list[str], names: Names) -> bool:
    return _find_header(lines, names, SEPARATORS) is not None


def _delimited(path: object, lines: Iterator[str], names: Names, separators: str) -> Iterator[Row]:
    head = list(islice(lines, HEAD))
    found = _find_header(head, names, separators) or _headless(path, head, names, separators)
    skip, separator, width, places = found
    quoted = separator in ",;" or (skip > 0 and head[skip - 1].startswith('"'))
    header = [_label(cell) for cell in head[skip - 1].split(separator)] if skip else None
    rows = _cells(path, chain(head[skip:], lines), skip, separator, quoted)
    for number, cells in rows:
        if not any(map(str.strip, cells)):
            continue
        if header and _label(cells[0]) == header[0] and list(map(_label, cells)) == header:
            continue  # the header again, where files were joined
        if len(cells) <= max(places) or any(map(str.strip, cells[width:])):
            rule = "must be in quotes" if quoted else "is not allowed"
            raise UserError(
                f"{path}, line {number}: has {len(cells)} columns, not {width}. "
                f"A cell that holds a line break or the separator {separator!r} {rule}."
            )
        yield number, _clean(cells[places[0]]), _clean(cells[places[1]])


def _cells(
    path: object, lines: Iterator[str], skipped: int, separator: str, quoted: bool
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


def _find_header(head: list[str], names: Names, separators: str) -> Layout | None:
    for number, line in enumerate(head, 1):
        for separator in separators:
            cells = line.split(separator)
            # In a line with tabs, a comma is part of the text and not a separator.
            if (separator == "\t" or "\t" not in line) and (places := _places(cells, names)):
                return number, separator, len(cells), places
    return None


def _headless(path: object, head: list[str], names: Names, separators: str) -> Layout:
    rows = [line.replace("\r", " ") for line in head if line.strip()]
    if not rows:
        return 0, "\t", 2, [0, 1]
    for separator in separators:
        quoting: Any = csv.QUOTE_MINIMAL if separator in ",;" else csv.QUOTE_NONE
        table = list(csv.reader(rows, delimiter=separator, quoting=quoting))
        if all(len(cells) == 2 for cells in table) or (separator == "\t" and "\t" in rows[0]):
            numbered = [int(x.labels[0]) - 1 for x in names if x.labels[0].isdecimal()]
            if len(numbered) == 2:
                return 0, separator, len(table[0]), numbered
            if len(table[0]) == 2 and not _is_other_header(table[0], names):
                return 0, separator, 2, [0, 1]
            break
    raise _no_columns(f"{path}, line 1", names, rows[0][:80])


def _is_other_header(cells: list[str], names: Names) -> bool:
    """Whether a first row is a header of which we know only half, or one for other languages."""
    labels = [label for label in map(_label, cells) if len(label) < LONGEST_LABEL]
    known = [column for column in names for label in labels if column.rank(label) is not None]
    if len(known) == 2:
        return False  # both name one language, as in the pair `English`, `Englisch`
    return bool(known) or (len(set(labels)) == 2 and all(map(is_language_name, labels)))


def _workbook(path: Path, names: Names) -> Iterator[Row]:
    """Every sheet that has the header. With no header, there must be only one sheet."""
    from openpyxl import load_workbook

    def lines(sheet: Any) -> Iterator[str]:
        sheet.reset_dimensions()  # some programs record them wrongly
        for row in sheet.iter_rows(values_only=True):
            cells = [_clean(cell).replace("\t", " ") for cell in row]
            first, _, others = "\t".join(cells).rstrip("\t").partition("\t")
            yield f"{first}\t{others}"

    with opened(path) as file:
        unpacked = sum(member.file_size for member in ZipFile(file).infolist())
        check_expansion(path, path.stat().st_size, unpacked)
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        heads = {sheet: list(islice(lines(sheet), HEAD)) for sheet in sheets}
        filled = [sheet for sheet, head in heads.items() if any(map(str.strip, head))]
        headed = [sheet for sheet in filled if _find_header(heads[sheet], names, "\t")]
        if len(filled) > 1 and not headed:
            raise _no_columns(f"{path}", names, f"{len(filled)} sheets with no such header")
        for sheet in headed or filled:
            yield from _delimited(f"{path}, sheet {sheet.title}", lines(sheet), names, "\t")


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
    labels = [_label(cell) if len(cell) < LONGEST_LABEL else "" for cell in cells]
    ranks = [[column.rank(label) for label in labels] for column in names]
    places = []
    for own, other in zip(ranks, reversed(ranks), strict=True):
        # A label that fits both columns equally well tells nothing.
        fitting = [(r, i) for i, r in enumerate(own) if r is not None and r != other[i]]
        if not fitting:
            return None
        places.append(min(fitting)[1])
    return places if places[0] != places[1] else None


def _label(cell: str) -> str:
    label = unicodedata.normalize("NFC", cell).strip().strip('"').strip().casefold()
    return label.replace(" ", "_").replace("-", "_")


def _clean(cell: object) -> str:
    """The cell as one line of text. JSON's lone surrogates are replaced, since UTF-8 has none."""
    text = "" if cell is None else str(cell)
    return text.replace("\r\n", " ").replace("\n", " ").strip().encode(errors="replace").decode()


def _no_columns(where: str, names: Names, found: str) -> UserError:
    wanted = ", and one called ".join(
        " or ".join(f"`{n}`" for n in column.labels[:3]) for column in names
    )
    return UserError(
        f"{where}: needs a column called {wanted}, but has: {found}\n"
        "Rename them, or give their names in `columns`. If that row is data, give `[1, 2]`."
    )
