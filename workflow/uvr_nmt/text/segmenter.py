"""Between a line's tokens and its words, which differ in a language written without spaces."""

from dataclasses import dataclass

from uvr_nmt.text.languages import base_code, is_unspaced
from uvr_nmt.text.tokenise import Tokeniser


@dataclass(frozen=True)
class Segmenter:
    tokeniser: Tokeniser

    def split(self, tokens: str) -> str:
        """ICU has dictionaries of Chinese, Japanese, Thai, Lao, Khmer and Burmese words."""
        if not is_unspaced(language := self.tokeniser.language):
            return tokens
        from icu4py.breakers import WordBreaker

        words = WordBreaker(self.tokeniser.detokenise(tokens), base_code(language))
        return " ".join(" ".join(words).split())

    def join(self, words: str) -> str:
        if not is_unspaced(self.tokeniser.language):
            return words
        return self.tokeniser.tokenise(self.tokeniser.detokenise(words).replace(" ", ""))
