"""All that fixes a model's shape and arithmetic."""

from dataclasses import dataclass
from typing import Self

from uvr_nmt.settings import Fusion, Model, shape_of


@dataclass(frozen=True, kw_only=True)
class Architecture:
    vocabulary: int
    layers: int
    width: int
    feed_forward: int
    heads: int
    pre_norm: bool
    dropout: float
    attention_dropout: float
    image_width: int | None  # None for a model with no fusion layer
    interpolate: bool

    @classmethod
    def of(
        cls,
        model: Model,
        vocabulary: int,
        image_width: int | None = None,
        fusion: Fusion = Fusion(),
    ) -> Self:
        return cls(
            vocabulary=vocabulary,
            **shape_of(model),
            pre_norm=model.norm == "pre",
            attention_dropout=model.attention_dropout,
            image_width=image_width,
            interpolate=fusion.interpolate,
        )
