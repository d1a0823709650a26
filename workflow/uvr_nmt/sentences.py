"""From a sentence's ids to its tokenised translations, however long it is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.search import Hypothesis
from uvr_nmt.decoding.translate import Request, translate_ids
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.sequences import Sequences

Engine = Callable[[Sequence[Member], Sequences, Request], list[list[Hypothesis]]]


class Translation(NamedTuple):
    text: str
    score: float  # log p / length ** length_penalty; for a long line, the mean over its parts


class Vocabularies(NamedTuple):
    source: Codec
    target: Codec
    longest_source: int  # a longer line is translated in parts
    separator: str = " "  # between the parts' translations


def translate_sentences(
    members: Sequence[Member],
    vocabularies: Vocabularies,
    sources: Sequence[list[int]],
    request: Request,
    n_best: int = 1,
    engine: Engine = translate_ids,
) -> list[list[Translation]]:
    """Validation, test sets and `Translator` all use this."""
    source, target, longest, separator = vocabularies
    parts = [(i, part) for i, ids in enumerate(sources) for part in source.cut(ids, longest)]
    members = [member.for_rows([i for i, _ in parts]) for member in members]
    outputs = engine(members, Sequences.of([part for _, part in parts]), request)
    by_sentence: list[list[list[Hypothesis]]] = [[] for _ in sources]
    for (i, _), hypotheses in zip(parts, outputs, strict=True):
        by_sentence[i].append(hypotheses[:n_best])

    def join(hypotheses: Sequence[Hypothesis]) -> Translation:
        text = separator.join([target.decode(h.tokens) for h in hypotheses])
        return Translation(text, sum([h.score for h in hypotheses]) / len(hypotheses))

    return [list(map(join, zip(*found, strict=False))) for found in by_sentence]
