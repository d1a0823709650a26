"""From arrays on the host to a model's input tensors."""

from dataclasses import dataclass

import numpy as np
import torch

from uvr_nmt.hardware import to_device
from uvr_nmt.models.seq2seq import Images


@dataclass(frozen=True)
class SentenceImages:
    """Each sentence's images, as rows of a feature array."""

    ids: np.ndarray  # [sentences, m], padded with -1
    features: np.ndarray  # [images, image width]

    def gather(self, rows: np.ndarray, device: torch.device) -> Images:
        ids = self.ids[rows]
        features = to_device(self.features[np.maximum(ids, 0)], device)
        return Images(features, to_device(ids >= 0, device))


def token_batches(lengths: np.ndarray, tokens: int) -> list[slice]:
    """Cut ascending lengths into batches of at most `tokens`, counting padding.

    A sentence longer than that is a batch of its own.
    """
    batches = []
    start = 0
    while start < len(lengths):
        window = lengths[start : start + max(1, tokens // int(lengths[start]))]
        fitting = np.count_nonzero(window * np.arange(1, len(window) + 1) <= tokens)
        batches.append(slice(start, start + max(1, int(fitting))))
        start = batches[-1].stop
    return batches
