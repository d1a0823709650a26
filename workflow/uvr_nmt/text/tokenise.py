"""Raw text to tokens, and back."""

import html
from dataclasses import replace
from functools import cache, cached_property

from sacremoses import MosesDetokenizer

from uvr_nmt.settings import Tokenising
from uvr_nmt.text import joiner
from uvr_nmt.text.languages import MOSES, base_code, is_unspaced, plain
from uvr_nmt.text.moses import Moses


def settle(settings: Tokenising, language: str) -> Tokenising:
    """The settings with `auto` decided, as they are stored."""
    if settings.tokeniser != "auto":
        return settings
    if is_unspaced(language):
        return replace(settings, tokeniser="none")
    return replace(settings, tokeniser="moses" if base_code(language) in MOSES else "joiner")


class Tokeniser:
    """Multi30K's steps in its order: case, punctuation, then Moses with escaping on."""

    def __init__(self, language: str, settings: Tokenising) -> None:
        self.language = language
        self.settings = settle(settings, language)

    def tokenise(self, line: str) -> str:
        """The line's tokens, separated by single spaces."""
        line = html.unescape(line) if self.settings.unescape else line
        line = plain(line.lower() if self.settings.lowercase else line)
        if self.settings.tokeniser == "moses":
            line = self._moses.tokenise(line)
        elif self.settings.tokeniser == "joiner":
            line = joiner.tokenise(line)
        return " ".join(line.split())

    def detokenise(self, tokens: str) -> str:
        if self.settings.tokeniser == "moses":
            return self._detokeniser.detokenize(tokens.split())
        return joiner.detokenise(tokens) if self.settings.tokeniser == "joiner" else tokens

    def unescape(self, line: str) -> str:
        """Undo Moses's escapes, if `tokenise` would add them again."""
        if self.settings.tokeniser != "moses" or "&" not in line:
            return line
        return self._detokeniser.unescape_xml(line)

    @cached_property
    def _moses(self) -> Moses:
        return Moses(base_code(self.language))

    @cached_property
    def _detokeniser(self) -> MosesDetokenizer:
        return MosesDetokenizer(base_code(self.language))


@cache
def tokeniser_for(language: str, settings: Tokenising) -> Tokeniser:
    """One tokeniser in each process, so that workers are sent settings and not objects."""
    return Tokeniser(language, settings)
