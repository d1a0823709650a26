"""`model.json`, which says what a model folder holds. Reading it needs no torch."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from uvr_nmt.atomic import write_json
from uvr_nmt.formats import read_versioned
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.settings import Decoding, ImageSource, Retrieval, Tokenising

FORMAT = 2
MANIFEST, WEIGHTS = "model.json", "model.safetensors"
FEATURES, RESNET = "image_features.npy", "resnet50.safetensors"
CURVE, PHOTO_FOLDERS = "learning_curve.tsv", "photo_folders.json"
ROUND_TRIP = "round_trip.json"
LONGEST_SOURCE = 256


@dataclass(frozen=True)
class Language:
    tokenising: Tokenising
    start_token: int  # the decoder's first input when it writes this language
    subwords: str = "subwords"  # the subfolder with its vocabulary
    codec: str = "bpe"  # the kind of that


@dataclass(frozen=True, kw_only=True)
class Manifest:
    architecture: Architecture
    parameters: int
    languages: dict[str, Language]
    directions: list[tuple[str, str]]  # source and target
    image_source: ImageSource
    retrieval: Retrieval | None
    decoding: Decoding  # what `Translator` does unless told otherwise
    training: dict[str, Any]  # a record for people; translation never reads it
    longest_source: int = LONGEST_SOURCE  # subwords; a longer line is translated in parts
    placeholders: bool = False  # whether it was taught to carry them
    profiles: list[str] = field(default_factory=list)  # the languages that have one stored

    @classmethod
    def load(cls, folder: Path) -> Self:
        with read_versioned(folder / MANIFEST, FORMAT, "model") as stored:
            return cls(
                architecture=Architecture(**stored["architecture"]),
                parameters=stored["parameters"],
                languages={
                    code: Language(**entry | {"tokenising": Tokenising(**entry["tokenising"])})
                    for code, entry in stored["languages"].items()
                },
                directions=[(source, target) for source, target in stored["directions"]],
                image_source=stored["image_source"],
                retrieval=stored["retrieval"] and Retrieval(**stored["retrieval"]),
                decoding=Decoding(**stored["decoding"]),
                training=stored["training"],
                longest_source=max(2, stored.get("longest_source", LONGEST_SOURCE)),
                placeholders=stored.get("placeholders", False),
                profiles=stored.get("profiles", []),
            )

    def save(self, folder: Path) -> None:
        write_json(folder / MANIFEST, {"format": FORMAT, **asdict(self)})


def longest_source(lengths: np.ndarray) -> int:
    """A model that meets a source much longer than those of training leaves part of it out."""
    return int(np.clip(1.25 * np.quantile(lengths, 0.999), 24, LONGEST_SOURCE))
