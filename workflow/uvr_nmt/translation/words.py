"""What the case of a word tells: its usual spelling, and whether it is a name."""

from collections.abc import Iterator

import regex

from uvr_nmt.text.languages import capitalises_nouns, lower, upper
from uvr_nmt.text.profile import WORD, SourceProfile
from uvr_nmt.translation.spans import Span, SpanMatch

# One or more words with a capital in each, such as Jean-Luc O'Brien or iPhone.
CAPITALISED = r"\p{Ll}?\p{Lu}[\p{L}\p{M}\p{N}]*+"
RUN = regex.compile(rf"(?<![\w'’]){CAPITALISED}(?:(?:[ '’-]|\. ){CAPITALISED})*+")
NUMBER = regex.compile(r"(?<![\w]|\d[.,\s])\d++(?:[.,]\d++|\s\d{3}(?!\d))*+(?![\w]|\s\d)")
OPENS_SENTENCE = regex.compile(r"""(?<=^\W*|[:"“„«]\s?)""")
SHORTEST_STEM = 4  # letters


class Words:
    def __init__(self, profile: SourceProfile, language: str, lowercased: bool) -> None:
        self.profile, self.language, self.lowercased = profile, language, lowercased

    def in_usual_case(self, sentence: str) -> str:
        """Restore the usual case of a sentence in capitals, or with a capital on every word."""
        text = WORD.sub(lambda match: self._usual(match[0]), sentence)
        first = WORD.search(text)
        if not first or not OPENS_SENTENCE.match(text, first.start()):
            return text
        return text[: first.start()] + capitalise(text[first.start() :], self.language)

    def names(self, sentence: str) -> Iterator[SpanMatch]:
        """Runs of capitalised words that training did not show how to translate."""
        for run in RUN.finditer(sentence):
            words = [w for w in WORD.finditer(sentence, *run.span()) if not self._is_known(w[0])]
            if all(len(word[0]) == 1 for word in words):  # as in T-shirt
                continue
            # A capital at the start says little by itself, and in German it never says much.
            doubtful = capitalises_nouns(self.language) or (
                OPENS_SENTENCE.match(sentence, words[0].start()) and len(words) == 1
            )
            if doubtful and all(self._has_known_stem(word[0]) for word in words):
                continue
            start = words[0].start()
            for word, following in zip(words, [*words[1:], None], strict=True):
                if following is None or WORD.search(sentence, word.end(), following.start()):
                    yield start, word.end(), Span(sentence[start : word.end()], is_prose=True)
                    start = following.start() if following else 0

    def rare_numbers(self, sentence: str) -> Iterator[SpanMatch]:
        """Find the numbers to protect. A model that knows separators may rewrite those itself."""
        for match in NUMBER.finditer(sentence):
            is_whole = match[0].isdecimal()
            if not (match[0] in self.profile.words if is_whole else self.profile.knows_separators):
                yield match.start(), match.end(), Span(match[0])

    def _usual(self, word: str) -> str:
        if known := self.profile.usual_form(word, self.language):
            return known
        small = lower(word, self.language)
        is_name = self.profile.copies_names and not self._has_known_stem(word)
        is_noun = capitalises_nouns(self.language)
        return capitalise(small, self.language) if is_name or is_noun else small

    def _is_known(self, word: str) -> bool:
        return (lower(word, self.language) if self.lowercased else word) in self.profile.words

    def _has_known_stem(self, word: str) -> bool:
        """Whether it looks like a known word with an ending, or a compound of known words."""
        cuts = range(SHORTEST_STEM, min(len(word), 40))
        stems = [word, *(word[:cut] for cut in cuts if len(word) - cut <= 3)]
        stems += [word[-cut:] for cut in cuts if cut > SHORTEST_STEM]
        return any(self.profile.usual_form(stem, self.language) for stem in stems)


def capitalise(text: str, language: str) -> str:
    return upper(text[:1], language) + text[1:]


def is_title(sentence: str) -> bool:
    """Whether Every Longer Word Has a Capital, as in a headline."""
    longer = [word for word in sentence.split() if len(word) > 3 and word[0].isalpha()]
    return len(longer) >= 3 and all(word[0].isupper() for word in longer)
