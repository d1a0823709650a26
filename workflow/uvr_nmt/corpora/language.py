"""Stop-words, and the check by them that captions are in the language expected."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import stopwordsiso

from uvr_nmt.errors import UserError
from uvr_nmt.reading import read_lines
from uvr_nmt.text.languages import base_code, plain

MIN_WORDS = 20  # fewer say nothing about a language
MIN_SHARE = 0.15  # of all words, for those that only the other language's list has
MIN_LEAD = 3  # of those, over the words that only the expected language's list has


def stopwords_for(language: str, path: Path | None = None) -> frozenset[str]:
    """The user's list, or else stopwords-iso's, which is empty for a language that it lacks."""
    if path:
        return frozenset(plain(line).strip().lower() for line in read_lines(path))
    return frozenset(stopwordsiso.stopwords(base_code(language)))


def check_language(sentences: Iterable[str], expected: str, path: Path) -> None:
    counts = Counter(word for sentence in sentences for word in sentence.lower().split())
    own = stopwords_for(expected)
    if not own or counts.total() < MIN_WORDS:
        return

    def occurrences(words: frozenset[str]) -> int:
        return sum(counts[word] for word in words if word.isalpha())

    lists = {language: stopwords_for(language) for language in sorted(stopwordsiso.langs())}
    likeliest = max(lists, key=lambda language: occurrences(lists[language]))
    for_other = occurrences(lists[likeliest] - own)
    if for_other > max(MIN_SHARE * counts.total(), MIN_LEAD * occurrences(own - lists[likeliest])):
        raise UserError(
            f"{path}: the captions' language looks like `{likeliest}`, not `{expected}`. "
            "Retrieval matches words, so captions must be in the source language."
        )
