"""Judging a model with no parallel text: there and back again, without merely copying."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_ids
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.models.inference import for_inference
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.settings import Decoding, Precision
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, SPECIALS, UNK
from uvr_nmt.unsupervised.lessons import Translate

GREEDY = Request(
    Decoding(beam=1, max_length_ratio=1.3, max_length_extra=5, safeguards=False),
    writes_unknown=True,
)
MOST_COPIED = 0.7  # of words; above it, the middle text is not in the other language
SAMPLES = 5


def translate_with(model: Seq2Seq, precision: Precision) -> Translate:
    """By a copy of the model as it is at each call."""

    def translate(language: int, text: Sequences) -> Sequences:
        frozen = copy.deepcopy(model)
        member = Member(for_inference(frozen.turned() if language else frozen, precision))
        found = translate_ids([member], text, GREEDY)
        return Sequences.of([[*hypotheses[0].tokens, EOS] for hypotheses in found])

    return translate


def round_trip(
    translate: Translate, language: int, text: Sequences, codecs: Sequence[Codec]
) -> dict[str, Any]:
    middle = translate(language, text)
    back = translate(1 - language, middle)
    own, other = codecs[language], codecs[1 - language]
    sources, middles, returned = (
        list(map(codec.decode, each.tolist()))
        for codec, each in ((own, text), (other, middle), (own, back))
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


def criterion(trips: Sequence[dict[str, Any]]) -> dict[str, float]:
    """The loop's measures. A model that copies would win the round trip, so it gets nothing."""
    bleu = float(np.mean([trip["round_trip_bleu"] for trip in trips]))
    copied = max(trip["copy_rate"] for trip in trips)
    return {
        "round_trip_bleu": bleu,
        "copy_rate": copied,
        "dev_bleu": bleu * (copied <= MOST_COPIED),
    }
