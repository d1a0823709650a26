"""Joint BPE and its vocabulary: tokens to ids and back, with nothing lost."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Self

from subword_nmt.apply_bpe import encode as apply_bpe

from uvr_nmt.atomic import write_lines
from uvr_nmt.reading import read_lines
from uvr_nmt.text.memo import Memo
from uvr_nmt.text.merges import Pair, learn_merges
from uvr_nmt.text.special import EOS, SPECIALS

CODES, VOCABULARY = "bpe.codes", "vocabulary.txt"
CONTINUES = "@@"  # ends every piece of a word but the last

# A character that has no piece is spelled as ESCAPE, its code point in hex, and a semicolon.
ESCAPE = "␛"
ESCAPE_ALPHABET = ESCAPE + "0123456789abcdef;"
ESCAPED = re.compile(ESCAPE + "([0-9a-f]{1,5}|10[0-9a-f]{4});")
# The same spelling hides what would be misread: ESCAPE, subword-nmt's markers and the specials.
RESERVED = re.compile(ESCAPE + r"|(?<=@)@\Z|<(?=/w>|/?s>|pad>|unk>)")


class Subwords:
    def __init__(self, merges: Sequence[Pair], counts: Mapping[str, int]) -> None:
        self.merges = merges
        self.counts = counts
        self.pieces = [*SPECIALS, *counts]
        self._ids = {piece: id_ for id_, piece in enumerate(counts, len(SPECIALS))}
        self._ranks = {pair: rank for rank, pair in reversed(list(enumerate(merges)))}
        self._halves = {left + right: (left, right) for left, right in self._ranks}
        self._word_ids = Memo(self._encode_word)

    @classmethod
    def learn(cls, words: Mapping[str, int], merges: int) -> Self:
        """Learn from word counts. Every character gets a piece, inside a word and at its end."""
        words = {_hide_reserved(word): count for word, count in words.items()}
        unfiltered = cls(learn_merges(words, merges), {})
        counts: Counter[str] = Counter()
        for word, count in words.items():
            for piece in unfiltered._apply(word):
                counts[piece] += count
        for character in set("".join(words) + ESCAPE_ALPHABET):
            counts.update({character: 0, character + CONTINUES: 0})
        return cls(unfiltered.merges, dict(sorted(counts.items(), key=lambda c: (-c[1], c[0]))))

    @classmethod
    def load(cls, folder: Path) -> Self:
        _version, *codes = read_lines(folder / CODES)
        merges = [(left, right) for left, right in map(str.split, codes)]
        entries = map(str.split, read_lines(folder / VOCABULARY))
        return cls(merges, {piece: int(count) for piece, count in entries})

    def save(self, folder: Path) -> None:
        """Write subword-nmt's codes file and fairseq's dictionary file."""
        write_lines(folder / CODES, ["#version: 0.2", *map(" ".join, self.merges)])
        write_lines(folder / VOCABULARY, (f"{piece} {n}" for piece, n in self.counts.items()))

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, tokens: str) -> list[int]:
        return [*chain.from_iterable(map(self._word_ids.__getitem__, tokens.split())), EOS]

    def segment(self, tokens: str) -> str:
        """The pieces as text, as subword-nmt prints them."""
        return " ".join(self.pieces[id_] for id_ in self.encode(tokens)[:-1])

    def decode(self, ids: Iterable[int]) -> str:
        pieces = " ".join([self.pieces[id_] for id_ in ids if id_ >= len(SPECIALS)])
        tokens = (pieces + " ").replace(CONTINUES + " ", "")
        return " ".join(ESCAPED.sub(_unspell, tokens).split())

    def cut(self, ids: list[int], limit: int) -> Iterator[list[int]]:
        """Cut a long line into parts, after a sentence if there is one, or else after a word."""
        start = 0
        while len(ids) - start > limit:
            pieces = {end: self.pieces[ids[end - 1]] for end in range(start + 1, start + limit)}
            sentences = [end for end, piece in pieces.items() if piece in (".", "!", "?")]
            words = [end for end, piece in pieces.items() if not piece.endswith(CONTINUES)]
            end = max(sentences or words or pieces)
            yield [*ids[start:end], EOS]
            start = end
        yield ids[start:]

    def _encode_word(self, word: str) -> tuple[int, ...]:
        word = "".join(c if c in self._ids else _spell(c) for c in _hide_reserved(word))
        return tuple(self._ids[piece] for piece in self._apply(word))

    def _apply(self, word: str) -> list[str]:
        # Given the vocabulary, subword-nmt undoes merges whose result is not in it.
        *inner, last = apply_bpe(word, self._ranks, self._halves, self._ids, CONTINUES, (0, 2), {})
        return [*(piece + CONTINUES for piece in inner), last]


def _hide_reserved(word: str) -> str:
    return RESERVED.sub(lambda match: _spell(match[0]), word)


def _spell(character: str) -> str:
    return f"{ESCAPE}{ord(character):x};"


def _unspell(match: re.Match[str]) -> str:
    code = int(match[1], 16)
    return match[0] if 0xD800 <= code <= 0xDFFF else chr(code)  # UTF-8 has no surrogates
