"""Training text that repeats a dev or test sentence, and so would flatter its score."""

from collections.abc import Iterable

from uvr_nmt.corpora.parallel import ParallelText, sentence_hash


def sentences_of(texts: Iterable[ParallelText]) -> Iterable[str]:
    """Of both sides, and of every reference."""
    return (x for text in texts for pair in text.pairs() for x in (pair.source, *pair.targets))


def held_out_hashes(texts: Iterable[ParallelText]) -> frozenset[int]:
    return frozenset(sentence_hash(x) for x in sentences_of(texts) if x.strip())


def repeats(held_out: frozenset[int], *sentences: str) -> bool:
    return bool(held_out) and not held_out.isdisjoint(map(sentence_hash, sentences))
