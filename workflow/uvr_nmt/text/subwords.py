"""Joint BPE and its vocabulary: tokens to ids and back, with nothing lost."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from subword_nmt.apply_bpe import encode as apply_bpe

from uvr_nmt.atomic import write_lines
from uvr_nmt.reading import read_lines
from uvr_nmt.text.codec import ESCAPE, VOCABULARY, Codec, read_vocabulary, spell, unspell
from uvr_nmt.text.merges import Pair, learn_merges
from uvr_nmt.text.special import RESERVED, UNK

CODES = "bpe.codes"
CONTINUES = "@@"  # ends every piece of a word but the last
LONGEST_WORD = 300  # merging takes quadratic time, so a longer one is left as characters

ESCAPE_ALPHABET = ESCAPE + "0123456789abcdef;"
# Spelled out, because they would be misread: ESCAPE, subword-nmt's markers and the specials.
MISREAD = re.compile(ESCAPE + r"|(?<=@)@\Z|<(?=/w>|/?s>|pad>|unk>)")


class Subwords(Codec):
    def __init__(self, merges: Sequence[Pair], counts: Mapping[str, int]) -> None:
        super().__init__(counts)
        self.merges = merges
        self._ranks = {pair: rank for rank, pair in reversed(list(enumerate(merges)))}
        self._halves = {left + right: (left, right) for left, right in self._ranks}

    @classmethod
    def learn(cls, words: Mapping[str, int], merges: int) -> Self:
        """Learn from word counts. Every character gets a piece, inside a word and at its end."""
        words = {_hide_reserved(word): count for word, count in words.items()}
        short = {word: count for word, count in words.items() if len(word) <= LONGEST_WORD}
        unfiltered = cls(learn_merges(short, merges) if short else [], {})
        counts: Counter[str] = Counter()
        for word, count in words.items():
            for piece in unfiltered._apply(word):
                counts[piece] += count
        for character in set("".join(words) + ESCAPE_ALPHABET + RESERVED):
            counts.update({character: 0, character + CONTINUES: 0})
        return cls(unfiltered.merges, dict(sorted(counts.items(), key=lambda c: (-c[1], c[0]))))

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
