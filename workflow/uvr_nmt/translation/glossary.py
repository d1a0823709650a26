"""Terms, and the translations that they must get."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import regex

from uvr_nmt.corpora.tables import pair_columns, read_columns
from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import is_unspaced, lower, plain
from uvr_nmt.translation.characters import without_invisibles
from uvr_nmt.translation.spans import SLOT, Span, SpanMatch

# A term begins and ends where one of these does.
SPACED_UNIT = regex.compile(r"[\p{L}\p{M}\p{N}]++|\S")
UNSPACED_UNIT = regex.compile(r"[\p{Latin}\d]++|(?!\s)\X")


class Glossary:
    """A term in lower case matches in any case. Any other matches as written, or in capitals."""

    def __init__(self, terms: Mapping[str, str], language: str) -> None:
        self.language = language
        self._unit = UNSPACED_UNIT if is_unspaced(language) else SPACED_UNIT
        self._terms: dict[tuple[str, ...], str] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # terms' lengths, by their first unit
        for term, translation in terms.items():
            units = tuple(self._unit.findall(_as_matched(term)))
            if not (units and translation.strip()) or SLOT.search(term):
                raise UserError(f"the glossary has no usable term and translation for {term!r}")
            self._terms[units] = " ".join(plain(translation).splitlines()).strip()
            self._lengths[lower(units[0], language)].add(len(units))
        self._in_capitals = {self._lowered(units): text for units, text in self._terms.items()}

    @classmethod
    def read(cls, path: Path, languages: tuple[str, str]) -> Self:
        terms: dict[str, str] = {}
        for line, term, translation in read_columns(path, pair_columns(languages)):
            if not (term and translation):
                raise UserError(f"{path}, line {line}: needs a term and its translation")
            if terms.setdefault(plain(term), plain(translation)) != plain(translation):
                raise UserError(f"{path}, line {line}: `{term}` has another translation above")
        if not terms:
            raise UserError(f"{path}: is empty, with no terms")
        return cls(terms, languages[0])

    def find(self, text: str) -> Iterator[SpanMatch]:
        """From left to right, the longest term that begins at each place."""
        matches = list(self._unit.finditer(text))
        units = tuple(_as_matched(match[0]) for match in matches)
        done = 0
        for start, unit in enumerate(units):
            lengths = self._lengths.get(lower(unit, self.language), ()) if start >= done else ()
            for length in sorted(lengths, reverse=True):
                found = units[start : start + length]
                if translation := self._translation(found):
                    done = start + len(found)
                    span = Span(translation, is_prose=True)
                    yield matches[start].start(), matches[done - 1].end(), span
                    break

    def _translation(self, units: tuple[str, ...]) -> str | None:
        any_case = self._in_capitals if "".join(units).isupper() else self._terms
        return self._terms.get(units) or any_case.get(self._lowered(units))

    def _lowered(self, units: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(lower(unit, self.language) for unit in units)


def _as_matched(text: str) -> str:
    return text if text.isascii() else without_invisibles(plain(text)).replace("’", "'")
