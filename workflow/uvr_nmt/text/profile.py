"""What a model's training text says about the language that it reads."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Self

import regex

from uvr_nmt.text.languages import lower
from uvr_nmt.text.splitter import (
    learn_abbreviations,
    learn_openers,
    moses_abbreviations,
    sentence_ends,
)
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.text.vocabulary import Vocabulary

PROFILE_SAMPLE = 200_000  # lines of training text that are read, at most
MAX_WORDS = 100_000
FREQUENT = 20  # a model needs no help to copy a word that it has seen this often
MIN_CHARACTER_COUNT = 3
SEVERAL_SENTENCES = 0.3  # a model that read this share of such lines can translate them whole
MIN_SEPARATED = 500  # lines with a number such as 3.5
LARGE_CORPUS = 10_000_000  # subwords

SEPARATED = regex.compile(r"\d[.,]\d")
WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+")


@dataclass(frozen=True, kw_only=True)
class SourceProfile:
    splits_sentences: bool
    abbreviations: list[str]
    openers: list[str]  # words that begin a sentence even where no mark ends the one before
    characters: str  # those in the tokens that the model has learned to read
    words: dict[str, int]  # with counts. Rare ones that translations merely copy are left out.
    copies_names: bool  # whether the target language is written in the same script
    knows_separators: bool  # whether it has seen enough numbers such as 3.5 to rewrite them

    @classmethod
    def learn(
        cls, tokeniser: Tokeniser, sources: Sequence[str], targets: Sequence[str], paired: int
    ) -> Self:
        """From tokenised lines of both languages, whose first `paired` translate each other."""
        lines = list(map(tokeniser.detokenise, sources))
        abbreviations = moses_abbreviations(tokeniser.language) | learn_abbreviations(lines)
        several = sum(any(sentence_ends(line, abbreviations)) for line in lines)
        characters = Counter("".join(sources))
        counts: Counter[str] = Counter()
        copies: Counter[str] = Counter()
        for line, target in zip(lines, chain(targets[:paired], repeat("")), strict=False):
            words, written = WORD.findall(line), set(WORD.findall(target.lower()))
            counts.update(words)
            copies.update([word for word in words if word.lower() in written])
        ranked = counts.most_common(MAX_WORDS)
        return cls(
            splits_sentences=several < SEVERAL_SENTENCES * len(lines),
            abbreviations=sorted(abbreviations),
            openers=sorted(learn_openers(lines)),
            characters=_joined(c for c, n in characters.items() if n >= MIN_CHARACTER_COUNT),
            words={word: n for word, n in ranked if n >= FREQUENT or n > 2 * copies[word]},
            copies_names=_script(characters) == _script(Counter("".join(targets))),
            knows_separators=sum(map(bool, map(SEPARATED.search, lines))) >= MIN_SEPARATED,
        )

    @classmethod
    def of_vocabulary(cls, vocabulary: Vocabulary, language: str) -> Self:
        """Estimate it from the vocabulary, for a model whose training text we did not see."""
        scripts = _scripts(Counter("".join(vocabulary.counts)))
        separated = sum(n for piece, n in vocabulary.counts.items() if SEPARATED.search(piece))
        # Only our own subwords are sure to be both languages'. A large corpus teaches copying.
        needs_help = not vocabulary.is_closed and sum(vocabulary.counts.values()) < LARGE_CORPUS
        return cls(
            splits_sentences=True,
            abbreviations=sorted(moses_abbreviations(language)),
            openers=[],
            characters=_joined(vocabulary.alphabet),
            words={word: n for word, n in vocabulary.whole_words().items() if WORD.fullmatch(word)},
            copies_names=needs_help and max(scripts.values(), default=0) > 0.9 * scripts.total(),
            knows_separators=separated >= MIN_SEPARATED,
        )

    def after(self, earlier: Self) -> Self:
        """Merge with the base model's profile, since a fine-tuned model still knows that."""
        return replace(
            self,
            abbreviations=sorted({*earlier.abbreviations, *self.abbreviations}),
            characters=_joined({*earlier.characters, *self.characters}),
            words=dict((Counter(earlier.words) + Counter(self.words)).most_common(MAX_WORDS)),
            knows_separators=self.knows_separators or earlier.knows_separators,
        )

    def usual_form(self, word: str, language: str) -> str | None:
        """How training most often spelled this word, whatever its case is here."""
        return self._usual_forms.get(lower(word, language).casefold())

    @cached_property
    def _usual_forms(self) -> dict[str, str]:
        rarest_first = sorted(self.words, key=self.words.__getitem__)
        return {word.replace("İ", "i").casefold(): word for word in rarest_first}


def _joined(characters: Iterable[str]) -> str:
    return "".join(sorted(characters))


def _script(characters: Counter[str]) -> str:
    scripts = _scripts(characters)
    return max(scripts, key=scripts.__getitem__, default="")


def _scripts(characters: Counter[str]) -> Counter[str]:
    """The letters of each script, as their Unicode names begin: LATIN, CYRILLIC, CJK."""
    scripts: Counter[str] = Counter()
    for character, count in characters.items():
        if character.isalpha():
            scripts[unicodedata.name(character, "").partition(" ")[0]] += count
    return scripts
