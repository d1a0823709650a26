"""The settings that follow the size of the corpus, where the user has left them unset.

docs/training.md describes the rules, and says how far they have been tried.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import TypeVar

from uvr_nmt.settings import Model, Training

T = TypeVar("T", Model, Training)

SMALL, MEDIUM, LARGE = 200_000, 500_000, 15_000_000  # subwords in an epoch's targets
LARGE_IN_CHARACTERS = 8 * LARGE  # on both sides
# A run trains on this many times the square root of an epoch's subwords, within these limits.
TRAINED_SUBWORDS, FEWEST_EPOCHS, MOST_EPOCHS = 12_000, 5, 100
FINE_TUNING_EPOCHS = 15
LONGER_DEV = 1.2  # times the training sentences' mean length


@dataclass(frozen=True)
class CorpusSize:
    subwords: int  # in the targets of one epoch
    dev_length_ratio: float = 1  # of a dev sentence's mean length to a training sentence's


def merges_for(characters: int) -> int:
    """For that much text in all languages. A piece must be seen often to be learned."""
    if characters > LARGE_IN_CHARACTERS:
        return 32_000
    return int(min(10_000, max(200, round(0.13 * characters**0.75, -2))))


def sized_model(model: Model, corpus: CorpusSize) -> Model:
    has_shape = any((model.size, model.layers, model.width, model.feed_forward, model.heads))
    if corpus.subwords > LARGE and not has_shape:
        return replace(model, size="base")
    if model.size not in (None, "tiny"):
        return model
    dropout = 0.25 if corpus.subwords < SMALL else 0.15 if corpus.subwords < MEDIUM else 0.1
    return _filled(model, Model(size="tiny", dropout=dropout))


def sized_training(training: Training, corpus: CorpusSize, fine_tuning: bool = False) -> Training:
    subwords = corpus.subwords
    epochs = math.ceil(TRAINED_SUBWORDS / math.sqrt(subwords))
    epochs = min(FINE_TUNING_EPOCHS if fine_tuning else MOST_EPOCHS, max(FEWEST_EPOCHS, epochs))
    if subwords > LARGE and not training.batch_tokens and training.accumulate == 1:
        training = replace(training, accumulate=4)
    rules = Training(
        max_epochs=None if training.max_updates else epochs,
        batch_tokens=1024 if subwords < SMALL else 2048 if subwords < LARGE else 4096,
        bpe_dropout=0.1 if subwords < SMALL and not fine_tuning else 0,
        concatenate=0.5 if corpus.dev_length_ratio > LONGER_DEV else 0,
        patience=None,
    )
    return _filled(training, rules)


def _filled(given: T, rules: T) -> T:
    unset = (field.name for field in fields(given) if getattr(given, field.name) is None)
    return replace(given, **{name: getattr(rules, name) for name in unset})
