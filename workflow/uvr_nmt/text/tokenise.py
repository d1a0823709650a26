"""Raw text to tokens, and back."""

import html
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from uvr_nmt.settings import Tokenising
from uvr_nmt.text import joiner
from uvr_nmt.text.languages import base_code, is_unspaced, lower, plain
from uvr_nmt.util.reading import read_lines

if TYPE_CHECKING:
    from uvr_nmt.text.moses import Moses


def resolve_auto(settings: Tokenising) -> Tokenising:
    """The settings with `auto` decided, as they are stored."""
    return replace(settings, tokeniser="joiner") if settings.tokeniser == "auto" else settings


def learns_letters(settings: Tokenising, language: str) -> bool:
    """Without spaces, every mark stands between letters, so there is nothing to learn from."""
    is_joiner = resolve_auto(settings).tokeniser == "joiner"
    return is_joiner and settings.letters is None and not is_unspaced(language)


@dataclass(frozen=True)
class TokeniserSpec:
    """One language's settings, and the file in which an earlier job left its letters."""

    settings: Tokenising
    letters: Path | None = None

    def load(self) -> Tokenising:
        if self.letters is None:
            return self.settings
        return replace(self.settings, letters="".join(read_lines(self.letters)))


class Tokeniser:
    """With `moses`, these are Multi30K's steps in its order, and escaping is on."""

    def __init__(self, language: str, settings: Tokenising) -> None:
        self.language = language
        self.settings = resolve_auto(settings)
        self._joiner = joiner.Joiner(settings.letters or "")

    def tokenise(self, line: str) -> str:
        """The line's tokens, separated by single spaces."""
        line = plain(html.unescape(line) if self.settings.unescape else line)
        line = plain(lower(line, self.language)) if self.settings.lowercase else line
        if self.settings.tokeniser == "joiner":
            return self._joiner.tokenise(line)
        if self.settings.tokeniser == "moses":
            line = self._moses.tokenise(line)
        return " ".join(line.split())

    def detokenise(self, tokens: str) -> str:
        if self.settings.tokeniser == "moses":
            return self._moses.detokenise(tokens)
        return joiner.detokenise(tokens) if self.settings.tokeniser == "joiner" else tokens

    @cached_property
    def _moses(self) -> "Moses":
        from uvr_nmt.text.moses import Moses  # sacremoses is slow to import

        return Moses(base_code(self.language))


@cache
def tokeniser_for(language: str, settings: Tokenising) -> Tokeniser:
    """One tokeniser in each process, so that workers are sent settings and not objects."""
    return Tokeniser(language, settings)
