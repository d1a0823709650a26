"""Languages' names and stop-words, and checks that a text is in the language expected."""

import gettext
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import regex
import stopwordsiso

from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import base_code, is_unspaced, plain
from uvr_nmt.util.reading import read_lines

# Each Chinese or Japanese character counts as a word.
WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|(?:(?![\p{Han}\p{Hiragana}])[\p{L}\p{M}])+"
)
MIN_WORDS = 20  # with fewer, a language cannot be recognised
MIN_SHARE = 0.15  # of all words, that must be stop-words of the other language alone
MIN_LEAD = 3  # times as many of those as of the expected language's own stop-words


def codes_of(language: str) -> tuple[str, ...]:
    """The language's ISO 639 codes of two and of three letters."""
    entry = _iso_639(language)
    return tuple(filter(None, (getattr(entry, kind, None) for kind in ("alpha_2", "alpha_3"))))


def names_of(language: str, readers: Iterable[str]) -> frozenset[str]:
    """The language's name in English and in each of the readers' languages, in lower case."""
    import pycountry

    if not (entry := _iso_639(language)):
        return frozenset()
    catalogues = (
        gettext.translation("iso639-3", pycountry.LOCALES_DIR, [base_code(code)], fallback=True)
        for code in readers
    )
    return frozenset(map(_short_name, [entry.name, *(x.gettext(entry.name) for x in catalogues)]))


def is_language_name(label: str) -> bool:
    """Only languages with a two-letter code count, since rarer ones have names such as Are."""
    import pycountry

    return any(hasattr(x, "alpha_2") and _short_name(x.name) == label for x in pycountry.languages)


@cache
def _iso_639(language: str) -> Any:
    import pycountry

    code = base_code(language)
    return pycountry.languages.get(**{"alpha_2" if len(code) == 2 else "alpha_3": code})


def _short_name(name: str) -> str:
    """`greek` for `Modern Greek (1453-)`."""
    return "_".join(re.sub(r"\(.*|^Modern ", "", name).casefold().replace("-", " ").split())


def stopwords_for(language: str, path: Path | None = None) -> frozenset[str]:
    """The user's list, or else stopwords-iso's, which is empty for a language that it lacks."""
    if path:
        return frozenset(plain(line).strip().lower() for line in read_lines(path))
    code = base_code(language)
    return frozenset(stopwordsiso.stopwords(code if len(code) == 2 else [code, *codes_of(code)]))


def looks_swapped(sides: Sequence[Sequence[str]], languages: tuple[str, str]) -> bool:
    """Whether the stop-words of each language that has a list are mostly on the other's side."""
    votes = []
    for own, language in enumerate(languages):
        # Many languages share their shortest words.
        word = re.compile(r"\w" if is_unspaced(language) else r"\w{3,}")
        stopwords, shares = stopwords_for(language), []
        for side in (sides[own], sides[1 - own]):
            words = word.findall(" ".join(side).lower())
            shares.append(sum(x in stopwords for x in words) / max(MIN_WORDS, len(words)))
        if max(shares) >= MIN_SHARE:
            votes.append(shares[1] > MIN_LEAD * shares[0])
    return bool(votes) and all(votes)


def words_of(sentences: Iterable[str]) -> list[str]:
    return WORD.findall(plain(" ".join(sentences)).lower())


def likelier_language(
    sentences: Iterable[str], expected: str, known: Mapping[str, frozenset[str]]
) -> str | None:
    """Another language whose words the text has far more of than `expected`'s, if there is one.

    A language's words are its stop-words, and those that `known` has for it.
    """
    counts, nothing = Counter(words_of(sentences)), frozenset[str]()
    lists = {
        x: stopwords_for(x) | known.get(x, nothing) for x in (*known, *sorted(stopwordsiso.langs()))
    }
    own = stopwords_for(expected) | known.get(expected, nothing)
    if not own or counts.total() < MIN_WORDS:
        return None

    def occurrences(words: frozenset[str]) -> int:
        return sum(counts[word] for word in words)

    likeliest = max(lists, key=lambda language: occurrences(lists[language]))
    limit = max(MIN_SHARE * counts.total(), MIN_LEAD * occurrences(own - lists[likeliest]))
    return likeliest if occurrences(lists[likeliest] - own) > limit else None


def check_language(sentences: Iterable[str], expected: str, path: Path) -> None:
    if other := likelier_language(sentences, expected, {}):
        raise UserError(
            f"{path}: the captions' language looks like `{other}`, not `{expected}`. "
            "Retrieval matches words, so captions must be in the source language."
        )
