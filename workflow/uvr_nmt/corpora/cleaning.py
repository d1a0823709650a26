"""Which training text to drop: by length, as Moses does, or for repeating a test sentence."""

from collections.abc import Iterable

from uvr_nmt.corpora.parallel import ParallelText, sentence_hash
from uvr_nmt.settings import Cleaning

UNSPACED_WORD = 2  # characters that count as a word, in a language with no spaces


def count_words(tokens: str, unspaced: bool) -> int:
    """Count the words in tokens that are separated by single spaces."""
    return -(-len(tokens) // UNSPACED_WORD) if unspaced else tokens.count(" ") + bool(tokens)


def reason_to_drop(source_words: int, target_words: int, settings: Cleaning) -> str | None:
    shorter, longer = sorted((source_words, target_words))
    if not shorter:
        return "empty"
    if longer > settings.max_words:
        return "too_long"
    if longer > settings.max_ratio * shorter:
        return "length_ratio"
    return None


def sentences_of(texts: Iterable[ParallelText]) -> Iterable[str]:
    """Every sentence of those texts: their sources and all their references."""
    return (x for text in texts for pair in text.pairs() for x in (pair.source, *pair.targets))


def held_out_hashes(texts: Iterable[ParallelText]) -> frozenset[int]:
    return frozenset(sentence_hash(x) for x in sentences_of(texts) if x.strip())


def repeats(held_out: frozenset[int], *sentences: str) -> bool:
    return bool(held_out) and not held_out.isdisjoint(map(sentence_hash, sentences))
