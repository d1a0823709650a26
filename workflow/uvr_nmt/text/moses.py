"""sacremoses's normaliser and tokeniser, run only where they can change something.

Every Moses rule is about punctuation, and looks no further than the first character of the next
word. So plain words pass through, and each stretch between them is tokenised once and remembered.
"""

import re

from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

from uvr_nmt.util.memo import Memo

# Latin, Greek and Cyrillic letters, digits and hyphens. Other scripts take the slow way.
PLAIN = r"\-0-9A-Za-zÀ-ÖØ-öø-ȳά-ώЁ-Яа-яё"
# One or more words with some other character in them, and the first character after them.
STRETCH = re.compile(rf" ((?:[{PLAIN}]*+[^{PLAIN} ][^ ]*+ ++)+?)(?=([{PLAIN}])[{PLAIN}]*+ |\Z)")
WORD_AND_MARK = re.compile(f"([{PLAIN}]+)([,.?!:;]) ")


class _Tokeniser(MosesTokenizer):
    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.islower = frozenset(
            self.IsLower
        ).issuperset  # sacremoses would rebuild this on every call


class Moses:
    def __init__(self, language: str) -> None:
        self._normaliser = MosesPunctNormalizer(language)
        self._tokeniser = _Tokeniser(language)
        self._detokeniser = MosesDetokenizer(language)
        self._stretches = Memo(self._tokenise_stretch)

    def tokenise(self, line: str) -> str:
        """The tokens that `tokenise_slowly` gives, though the spaces between them may differ."""
        if "MULTI" in line:  # sacremoses marks runs of dots with this word, and so alters it
            return self.tokenise_slowly(line)
        return STRETCH.sub(self._replace, f" {line.lstrip(' ')} ")

    def tokenise_slowly(self, line: str) -> str:
        # Moses's scripts see the line end, and one rule for closing quotes depends on it.
        return self._tokeniser.tokenize(self._normaliser.normalize(line + "\n"), return_str=True)

    def detokenise(self, tokens: str) -> str:
        return self._detokeniser.detokenize(tokens.split())

    def _replace(self, match: re.Match[str]) -> str:
        stretch, following = match.groups()
        if following:  # for a full stop, only the kind of the next character matters
            small = self._tokeniser.islower(following)
            following = "x" if small else "0" if following.isdigit() else "X"
        return self._stretches["x " if match.start() else "", stretch, following or ""]

    def _tokenise_stretch(self, context: tuple[str, str, str]) -> str:
        """Tokenise between stand-ins for the words on either side, if there are any."""
        before, stretch, after = context
        text = before + (stretch + after if after else stretch[:-1])
        if not (simple := WORD_AND_MARK.fullmatch(stretch)):
            text = self.tokenise_slowly(text)
        elif simple[2] == ".":
            text = self._tokeniser.handles_nonbreaking_prefixes(text)
        else:
            text = f"{before}{simple[1]} {simple[2]} {after}"
        return f" {' '.join(text.split()[bool(before) : -1 if after else None])} "
