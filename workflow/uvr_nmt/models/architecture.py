"""All that fixes a model's shape and arithmetic."""

from dataclasses import dataclass, field
from typing import Literal, Self

from uvr_nmt.settings import Fusion, Model, Section, shape_of

POSITIVE, PROBABILITY = {"gt": 0}, {"ge": 0, "lt": 1}  # bounds on what a manifest may say


@dataclass(frozen=True, kw_only=True)
class Architecture(Section):
    vocabulary: int = field(metadata=POSITIVE)
    layers: int = field(metadata=POSITIVE)
    width: int = field(metadata=POSITIVE)
    feed_forward: int = field(metadata=POSITIVE)
    heads: int = field(metadata=POSITIVE)
    pre_norm: bool
    dropout: float = field(metadata=PROBABILITY)
    attention_dropout: float = field(metadata=PROBABILITY)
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

    def as_settings(self) -> Model:
        return Model(
            norm="pre" if self.pre_norm else "post",
            layers=self.layers,
            width=self.width,
            feed_forward=self.feed_forward,
            heads=self.heads,
            dropout=self.dropout,
            attention_dropout=self.attention_dropout,
        )

    def fewest_parameters(self) -> int:
        """A lower bound that needs no model to be built."""
        layers = self.layers + (self.decoder_layers or 0)
        rows = self.vocabulary + (self.source_vocabulary or 0) + (self.image_width or 0)
        return self.width * (rows + layers * (self.width + self.feed_forward))
