"""Joint BPE and its vocabulary: tokens to ids and back, with nothing lost."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

from subword_nmt.apply_bpe import encode as apply_bpe

from uvr_nmt.text.special import LANGUAGE_TAG, RESERVED, UNK
from uvr_nmt.text.vocabulary import (
    ESCAPE,
    VOCABULARY,
    Vocabulary,
    language_tags,
    read_vocabulary,
    spell,
    unspell,
)
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

CODES = "bpe.codes"
CONTINUES = "@@"  # ends every piece of a word but the last
LONGEST_WORD = 300  # merging takes quadratic time, so a longer one is left as characters

ESCAPE_ALPHABET = ESCAPE + "0123456789abcdef;"
# ESCAPE, subword-nmt's markers and the special tokens would be misread, so they are escaped.
MISREAD = re.compile(f"[{ESCAPE}{LANGUAGE_TAG}]" + r"|(?<=@)@\Z|<(?=/w>|/?s>|pad>|unk>)")
Pair = tuple[str, str]

MIN_COUNT = 2
DESCENDING = bytes(reversed(range(256)))


class BpeVocabulary(Vocabulary):
    def __init__(self, merges: Sequence[Pair], counts: Mapping[str, int]) -> None:
        super().__init__(counts)
        self.merges = merges
        self._ranks = {pair: rank for rank, pair in reversed(list(enumerate(merges)))}
        self._halves = {left + right: (left, right) for left, right in self._ranks}

    @classmethod
    def learn(
        cls,
        words: Mapping[str, int],
        merges: int,
        tagged: Iterable[str] = (),
        base: "BpeVocabulary | None" = None,
    ) -> Self:
        """Learn from word counts. Every character gets a piece, inside a word and at its end.

        `tagged` are the languages that get a tag. The merges follow those of `base`, whose pieces
        all keep their ids.
        """
        earlier, known = (base.merges, base.counts) if base else ([], {})
        words = {_hide_reserved(word): count for word, count in words.items()}
        short = {word: count for word, count in words.items() if len(word) <= LONGEST_WORD}
        unfiltered = cls(
            [*earlier, *learn_merges(short, merges, earlier)] if short else earlier, {}
        )
        counts: Counter[str] = Counter()
        for word, count in words.items():
            for piece in unfiltered._apply(word):
                counts[piece] += count
        for character in set("".join(words) + ESCAPE_ALPHABET + RESERVED):
            counts.update({character: 0, character + CONTINUES: 0})
        counts.update(known)
        order = [*known, *sorted(counts, key=lambda piece: (-counts[piece], piece))]
        return cls(unfiltered.merges, {x: counts[x] for x in order} | language_tags(tagged))

    @classmethod
    def load(cls, folder: Path) -> Self:
        _version, *codes = read_lines(folder / CODES)
        merges = [(left, right) for left, right in (line.split(" ") for line in codes)]
        return cls(merges, read_vocabulary(folder / VOCABULARY))

    def save(self, folder: Path) -> None:
        """Write subword-nmt's codes file too."""
        super().save(folder)
        write_lines(folder / CODES, ["#version: 0.2", *map(" ".join, self.merges)])

    @property
    def is_closed(self) -> bool:
        return ESCAPE not in self._ids  # a vocabulary from another toolkit

    @cached_property
    def alphabet(self) -> frozenset[str]:
        seen = (piece.removesuffix(CONTINUES) for piece, count in self.counts.items() if count)
        return frozenset("".join(seen) + " ")

    def halves(self) -> list[tuple[int, int]]:
        """For each id, the two that its last merge joined, or (-1, -1)."""

        def of(piece: str) -> tuple[int, int]:
            inner = piece.endswith(CONTINUES)
            merged = piece.removesuffix(CONTINUES) if inner else piece + "</w>"
            left, right = self._halves.get(merged, ("", ""))
            right = right + CONTINUES if inner else right.removesuffix("</w>")
            ids = self._ids.get(left + CONTINUES, -1), self._ids.get(right, -1)
            return ids if left and min(ids) >= 0 else (-1, -1)

        return list(map(of, self.pieces))

    def _encode_word(self, word: str) -> tuple[int, ...]:
        if not self.is_closed:
            word = "".join(c if c in self._ids else spell(c) for c in _hide_reserved(word))
        return tuple(self._ids.get(piece, UNK) for piece in self._apply(word))

    def _join(self, pieces: list[str]) -> str:
        return unspell(" ".join([*pieces, ""]).replace(CONTINUES + " ", ""))

    def _between_words(self, piece: str, following: str) -> bool:
        return not piece.endswith(CONTINUES)

    def _apply(self, word: str) -> list[str]:
        # Given the vocabulary, subword-nmt undoes merges whose result is not in it.
        tables = self._ranks, self._halves, self._ids
        too_long = len(word) > LONGEST_WORD
        *inner, last = list(word) if too_long else apply_bpe(word, *tables, CONTINUES, (0, 2), {})
        return [*(piece + CONTINUES for piece in inner), last]


def _hide_reserved(word: str) -> str:
    return MISREAD.sub(lambda match: spell(match[0]), word)


def learn_merges(words: Mapping[str, int], limit: int, earlier: Sequence[Pair] = ()) -> list[Pair]:
    """The merges that follow the `earlier` ones."""
    from subword_nmt.learn_bpe import get_pair_statistics, replace_pair, update_pair_statistics

    ranks = {pair: rank for rank, pair in enumerate(earlier)}

    def symbols(word: str) -> tuple[str, ...]:
        *inner, last = apply_bpe(word, ranks, {}, None, CONTINUES, (0, 2), {}) if ranks else [*word]
        return (*inner, last + "</w>")

    spelled = [(symbols(word), count) for word, count in words.items()]
    counts, places = get_pair_statistics(spelled)

    def entry(pair: Pair) -> tuple[int, bytes, Pair]:
        """The most frequent pair comes first and, of equals, the last in alphabetical order."""
        return -counts[pair], f"{pair[0]}\0{pair[1]}\0".encode().translate(DESCENDING), pair

    heap = sorted(entry(pair) for pair, count in counts.items() if count >= MIN_COUNT)
    merges: list[Pair] = []
    while heap and len(merges) < limit:
        negated, _, pair = heapq.heappop(heap)
        waiting = {pair}  # its count has fallen since it was pushed, unless it is merged now
        if counts[pair] == -negated:
            merges.append(pair)
            changes = replace_pair(pair, spelled, places)
            update_pair_statistics(pair, changes, counts, places)
            counts[pair] = 0
            symbol = "".join(pair)
            waiting = {new for _, word, _, _ in changes for new in pairwise(word) if symbol in new}
        for pair in waiting:
            if counts[pair] >= MIN_COUNT:
                heapq.heappush(heap, entry(pair))
    return merges
