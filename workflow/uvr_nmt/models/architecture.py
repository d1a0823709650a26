"""All that fixes a model's shape and arithmetic."""

from dataclasses import dataclass
from typing import Literal, Self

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
    fixed_gate: float | None = None
    kind: Literal["transformer", "lstm"] = "transformer"
    source_vocabulary: int | None = None  # if the source has an embedding of its own
    untied_output: bool = False  # if the output layer is not the target's embedding
    decoder_layers: int | None = None  # if they are not `layers`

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
            fixed_gate=fusion.gate,
        )

    def fewest_parameters(self) -> int:
        """A lower bound that needs no model to be built."""
        layers = self.layers + (self.decoder_layers or 0)
        rows = self.vocabulary + (self.source_vocabulary or 0) + (self.image_width or 0)
        return self.width * (rows + layers * (self.width + self.feed_forward))
