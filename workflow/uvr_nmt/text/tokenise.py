"""Raw text to Moses tokens, and back."""

import unicodedata
from functools import cache, cached_property

from sacremoses import MosesDetokenizer

from uvr_nmt.settings import Tokenising
from uvr_nmt.text.moses import Moses


class Tokeniser:
    """Multi30K's steps in its order: case, punctuation, then Moses with escaping on."""

    def __init__(self, language: str, settings: Tokenising) -> None:
        self.language = language
        self.settings = settings
        self._moses = Moses(language)

    def tokenise(self, line: str) -> str:
        """The line's tokens, separated by single spaces."""
        line = unicodedata.normalize("NFC", line.lower() if self.settings.lowercase else line)
        if self.settings.tokeniser == "moses":
            line = self._moses.tokenise(line)
        return " ".join(line.split())

    def detokenise(self, tokens: str) -> str:
        if self.settings.tokeniser == "none":
            return tokens
        return self._detokeniser.detokenize(tokens.split())

    def unescape(self, line: str) -> str:
        """Undo Moses's escapes, if `tokenise` would add them again."""
        if self.settings.tokeniser == "none" or "&" not in line:
            return line
        return self._detokeniser.unescape_xml(line)

    @cached_property
    def _detokeniser(self) -> MosesDetokenizer:
        return MosesDetokenizer(self.language)


@cache
def tokeniser_for(language: str, settings: Tokenising) -> Tokeniser:
    """One tokeniser in each process, so that workers are sent settings and not objects."""
    return Tokeniser(language, settings)
