"""Judging a model with no parallel text: there and back again, without merely copying."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import SPECIALS, UNK
from uvr_nmt.text.vocabulary import Vocabulary

MOST_COPIED = 0.7  # of words; above it, the middle text is not in the other language
SAMPLES = 5

Translate = Callable[[int, Sequences], Sequences]  # from language 0 or 1 into the other


def round_trip(
    translate: Translate, language: int, text: Sequences, vocabularies: Sequence[Vocabulary]
) -> dict[str, Any]:
    middle = translate(language, text)
    back = translate(1 - language, middle)
    own, other = vocabularies[language], vocabularies[1 - language]
    sources, middles, returned = (
        list(map(vocabulary.decode, each.tolist()))
        for vocabulary, each in ((own, text), (other, middle), (own, back))
    )
    references = [line.replace(SPECIALS[UNK], "<unknown>") for line in sources]  # it earns nothing
    copied = [
        word in source.split()
        for source, translation in zip(sources, middles, strict=True)
        for word in translation.split()
        if any(map(str.isalpha, word))
    ]
    samples = list(zip(sources, middles, returned, strict=True))[:SAMPLES]
    return {
        "round_trip_bleu": multi_bleu(returned, references),
        "copy_rate": float(np.mean(copied)) if copied else 0.0,
        "samples": [dict(zip(("source", "translation", "back"), s, strict=True)) for s in samples],
    }


def criterion(trips: Mapping[str, dict[str, Any]]) -> dict[str, float]:
    """The figures that choose a checkpoint. A model that copies its input scores zero."""
    bleu = float(np.mean([trip["round_trip_bleu"] for trip in trips.values()]))
    copied = max(trip["copy_rate"] for trip in trips.values())
    return {
        "round_trip_bleu": bleu,
        "copy_rate": copied,
        "dev_bleu": bleu * (copied <= MOST_COPIED),
    }
