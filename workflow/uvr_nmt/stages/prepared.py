"""A split as the preparation stages leave it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uvr_nmt.errors import UserError
from uvr_nmt.models.inputs import SentenceImages
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.training.batches import Pairs


@dataclass(frozen=True)
class Prepared:
    ids: Path
    images: Path | None
    features: Path | None

    def open(self, start_token: int) -> Pairs:
        """Everything stays memory-mapped."""
        source, target = (Sequences.open(self.ids / f"{side}.npy") for side in ("source", "target"))
        images = None
        if self.images and self.features:
            images = SentenceImages(
                *(np.load(p, mmap_mode="r") for p in (self.images, self.features))
            )
        return Pairs(source, target, images, start_token)

    def check_width(self, expected: int | None) -> None:
        if self.features and (width := np.load(self.features, mmap_mode="r").shape[1]) != expected:
            raise UserError(
                f"{self.features}: this split's image features have width {width}, "
                f"but those of training have width {expected}"
            )
