"""One or more models as one, which averages their probabilities."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.models.seq2seq import SentenceImages, Seq2Seq
from uvr_nmt.util.devices import to_device


@dataclass(frozen=True)
class Member:
    model: Seq2Seq
    images: SentenceImages | None = None  # for the sentences at hand

    def for_rows(self, rows: Sequence[int]) -> Self:
        images = self.images and replace(self.images, ids=self.images.ids[list(rows)])
        return replace(self, images=images)


class Ensemble:
    """The members' search states for one batch."""

    def __init__(self, members: Sequence[Member], source: np.ndarray, rows: np.ndarray) -> None:
        self.models = [member.model for member in members]
        self.states: list[Any] = []
        for member in members:
            device = member.model.device
            images = member.images.gather(rows, device) if member.images else None
            self.states.append(member.model.start(to_device(source, device), images))

    def select(self, sentences: np.ndarray | None, parents: np.ndarray) -> None:
        for state in self.states:
            state.select(sentences, parents)


def step(tokens: np.ndarray, ensemble: Ensemble) -> Iterator[Tensor]:
    each = [m.step(tokens, s) for m, s in zip(ensemble.models, ensemble.states, strict=True)]
    return each[0] if len(each) == 1 else map(_mean, zip(*each, strict=True))


def _mean(logits: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(logits)).float().log_softmax(2).logsumexp(0) - math.log(len(logits))
