"""Between tokens and ids. A vocabulary has whole words unless a subclass splits them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

from uvr_nmt.text.special import EOS, LANGUAGE_TAG, SPECIALS, TAG, UNK
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.memo import Memo
from uvr_nmt.util.reading import read_lines

VOCABULARY = "vocabulary.txt"
SENTENCE_END = re.compile(r"[^\w@]*[.!?。！？।؟።]")

# An escaped character is written as ESCAPE, its code point in hexadecimal, and a semicolon.
ESCAPE = "␛"
ESCAPED = re.compile(ESCAPE + "([0-9a-f]{1,5}|10[0-9a-f]{4});")


class Vocabulary:
    def __init__(self, counts: Mapping[str, int]) -> None:
        self.counts = counts
        self.pieces = [*SPECIALS, *counts]
        self._ids = {piece: id_ for id_, piece in enumerate(counts, len(SPECIALS))}
        self._word_ids = Memo(self._encode_word)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_vocabulary(folder / VOCABULARY))

    def save(self, folder: Path) -> None:
        """Write fairseq's dictionary file."""
        write_lines(folder / VOCABULARY, (f"{piece} {n}" for piece, n in self.counts.items()))

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def is_closed(self) -> bool:
        """Whether some words have no spelling, so that the model reads and writes UNK."""
        return True

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters that the model has seen."""
        return frozenset("".join(self.counts) + " ")

    @property
    def has_placeholders(self) -> bool:
        return TAG in self._ids

    @property
    def has_language_tags(self) -> bool:
        return any(piece.startswith(LANGUAGE_TAG) for piece in self.counts)

    def start_token(self, language: str) -> int:
        """The language's tag, or EOS as in fairseq if the vocabulary has none."""
        return self._ids.get(LANGUAGE_TAG + language, EOS)

    def encode(self, tokens: str) -> list[int]:
        return [*chain.from_iterable(map(self._word_ids.__getitem__, tokens.split())), EOS]

    def segment(self, tokens: str) -> str:
        """The pieces as text."""
        return " ".join(self.pieces[id_] for id_ in self.encode(tokens)[:-1])

    def decode(self, ids: Iterable[int]) -> str:
        pieces = (self.pieces[id_] for id_ in ids if id_ >= UNK)
        return " ".join(self._join([x for x in pieces if x[0] != LANGUAGE_TAG]).split())

    def words(self, ids: Sequence[int]) -> list[tuple[int, ...]]:
        """A sentence's ids without its EOS, grouped by the token that they spell."""
        pieces = [self.pieces[id_] for id_ in ids[:-1]]
        starts = [i for i, two in enumerate(pairwise(pieces), 1) if self._between_words(*two)]
        return [tuple(ids[a:b]) for a, b in pairwise([0, *starts, len(pieces)]) if a < b]

    def whole_words(self) -> dict[str, int]:
        """The pieces that may be words by themselves, with their counts."""
        return {piece.lstrip("▁"): count for piece, count in self.counts.items() if count}

    def unknown(self, tokens: str) -> list[bool]:
        """For each token, whether it holds an UNK."""
        return [UNK in self._word_ids[word] for word in tokens.split()]

    def cut(self, ids: list[int], limit: int) -> Iterator[list[int]]:
        """Cut a line of more than `limit` ids into sentences, and those between words."""
        if len(ids) <= limit:
            yield ids
            return
        start = word = 0
        for end in range(1, len(ids)):
            piece, following = self.pieces[ids[end - 1]], self.pieces[ids[end]]
            if self._between_words(piece, following):
                word = end
            ends = SENTENCE_END.fullmatch(piece) and not SENTENCE_END.fullmatch(following)
            if ends or end == len(ids) - 1:
                yield [*ids[start:end], EOS]
                start = end
            elif end - start == limit - 1:
                stop = word if word > start else end
                yield [*ids[start:stop], EOS]
                start = stop

    def _encode_word(self, word: str) -> tuple[int, ...]:
        return (self._ids.get(word, UNK),)

    def _join(self, pieces: list[str]) -> str:
        return " ".join(pieces)

    def _between_words(self, piece: str, following: str) -> bool:
        return True


class WordVocabulary(Vocabulary):
    @classmethod
    def of_words(cls, counts: Counter[str], min_count: int, limit: int) -> Self:
        usable = (entry for entry in counts.items() if entry[0] not in SPECIALS)
        ranked = sorted(usable, key=lambda entry: (-entry[1], entry[0]))[:limit]
        return cls({word: count for word, count in ranked if count >= min_count})


def language_tags(languages: Iterable[str]) -> dict[str, int]:
    """Their pieces, with counts of zero, since no text has them."""
    return {LANGUAGE_TAG + language: 0 for language in languages}


def read_vocabulary(path: Path) -> dict[str, int]:
    entries = (line.rpartition(" ") for line in read_lines(path))
    return {piece: int(count) for piece, _, count in entries}


def spell(character: str) -> str:
    return f"{ESCAPE}{ord(character):x};"


def unspell(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = int(match[1], 16)
        return match[0] if 0xD800 <= code <= 0xDFFF else chr(code)  # UTF-8 has no surrogates

    return ESCAPED.sub(character, text)


def fill_unknown(tokens: str, source: str, unknown: list[bool]) -> str:
    """Put the source's unknown words, in order, where a model wrote UNK.

    Any that are left over go as far through the translation as they were through the source.
    """
    words = source.split()
    waiting = (place for place, is_unknown in enumerate(unknown) if is_unknown)
    filled = []
    for token in tokens.split():
        if SPECIALS[UNK] not in token:
            filled.append(token)
        elif (place := next(waiting, None)) is not None:
            filled.append(words[place])
    length = len(filled)
    for place in reversed(list(waiting)):
        filled.insert(round(place / max(1, len(words) - 1) * length), words[place])
    return " ".join(filled)
