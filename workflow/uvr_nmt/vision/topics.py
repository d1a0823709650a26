"""A sentence's topics: its top w words by tf · log(G / (1 + df))."""

import html
import math
import string
from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
import regex

from uvr_nmt.text.joiner import JOINER
from uvr_nmt.util.memo import Memo

RUNS = regex.compile(r"([\p{Latin}\d]+)|([^\p{Latin}\d\W]+)")
HAN = regex.compile(r"\p{Han}")
APOSTROPHE = regex.compile(r"(?<=\w)['’](?=\w)")
UNIT = 1 << 24  # weights are whole multiples of 1 / UNIT, so that their sums are exact


class SentenceTopics(NamedTuple):
    ids: np.ndarray  # [sentences, w], best first, padded with -1
    weights: np.ndarray  # [sentences, w], in units of 1 / UNIT


class TfIdf:
    """Document frequencies of `words` in a collection of `captions` captions, the paper's G."""

    def __init__(self, words: Sequence[str], df: np.ndarray, captions: int) -> None:
        self.words, self.df, self.captions = words, df, captions
        self.idf = np.array([_log(captions) - _log(1 + n) for n in df.tolist()], np.int64)
        self.ids = {word: id_ for id_, word in enumerate(words)}
        self._token_ids = Memo(self._id_of)

    @classmethod
    def fit(cls, captions: Sequence[str], stopwords: frozenset[str]) -> Self:
        """Count the words of tokenised captions that are neither stop-words nor punctuation."""
        from sklearn.feature_extraction.text import CountVectorizer

        def content_word(token: str) -> str | None:
            word = _word(token)
            *clitics, stem = _by_length(word)
            word = stem if word not in stopwords and stopwords.issuperset(clitics) else word
            # Moses leaves the apostrophe on a clitic: 's, l'. A subword's marker is not stripped.
            bare = word.strip(string.punctuation.replace("@", ""))
            # Most pairs with a stop-word in them straddle two words. They are rare, and so would
            # outweigh the real ones.
            parts = word, bare, *(HAN.findall(word) if len(word) == 2 else ())
            is_content = any(map(str.isalnum, word)) and stopwords.isdisjoint(parts)
            return word if is_content else None

        memo = Memo(content_word)
        documents = [list(filter(None, map(memo.__getitem__, c.split()))) for c in captions]
        if not any(documents):
            return cls([], np.zeros(0, np.int64), len(captions))
        counter = CountVectorizer(analyzer=iter, binary=True)
        df = np.asarray(counter.fit_transform(documents).sum(axis=0)).ravel()
        return cls(counter.get_feature_names_out().tolist(), df, len(captions))

    def known(self, sentence: str) -> set[int]:
        """The ids of a tokenised sentence's words."""
        return set(map(self._token_ids.__getitem__, sentence.split())) - {-1}

    def top(self, sentences: Sequence[str], w: int, min_weight: float | None) -> SentenceTopics:
        """Each tokenised sentence's best `w` known words. Ties go to the earlier word."""
        tokens = [sentence.split() for sentence in sentences]
        ids = np.fromiter(map(self._token_ids.__getitem__, chain.from_iterable(tokens)), np.int64)
        rows = np.repeat(np.arange(len(tokens)), [len(sentence) for sentence in tokens])
        rows, ids = rows[ids >= 0], ids[ids >= 0]

        _, first, tf = np.unique(
            rows * len(self.words) + ids, return_index=True, return_counts=True
        )
        weights = tf * self.idf[ids[first]]
        order = np.lexsort((first, -weights, rows[first]))
        rows, ids, weights = rows[first[order]], ids[first[order]], weights[order]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        keep = ranks < w
        if min_weight is not None:
            keep &= weights >= min_weight * UNIT

        top = SentenceTopics(np.full((len(tokens), w), -1), np.zeros((len(tokens), w), np.int64))
        top.ids[rows[keep], ranks[keep]] = ids[keep]
        top.weights[rows[keep], ranks[keep]] = weights[keep]
        return top

    def _id_of(self, token: str) -> int:
        word = _word(token)
        return self.ids.get(word, self.ids.get(_by_length(word)[-1], -1))


def character_pairs(sentence: str) -> str:
    """Stand-ins for words where no spaces mark them: each two neighbouring characters.

    A Chinese character is often a word by itself, so each of those counts too.
    """
    units: list[str] = []
    for latin, other in RUNS.findall(sentence):
        characters = regex.findall(r"\X", other)
        pairs = list(map("".join, pairwise(characters)))
        units += [latin] if latin else HAN.findall(other) + pairs if pairs else characters
    return " ".join(units)


def _word(token: str) -> str:
    return html.unescape(token).lower().strip(JOINER + "▁")


def _by_length(word: str) -> list[str]:
    """The parts of `dog's` or `l'homme`, of which the last is the stem."""
    return sorted(APOSTROPHE.split(word), key=len)


@cache
def _log(n: int) -> int:
    """log n in units of 1 / UNIT, summed over n's primes, so that log ab is log a + log b exactly.

    Sums of weights that are equal on paper then tie, where floats would differ by rounding.
    """
    for factor in range(2, math.isqrt(n) + 1):
        if n % factor == 0:
            return _log(factor) + _log(n // factor)
    return round(math.log(n) * UNIT)
