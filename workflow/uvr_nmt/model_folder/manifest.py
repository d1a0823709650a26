"""`model.json`, which says what a model folder holds. Reading it needs no torch."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from uvr_nmt.errors import UserError
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.settings import MAX_PENALTY, Decoding, ImageSource, Retrieval, Section, Tokenising
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.ownership import file_hashes
from uvr_nmt.util.reading import read_versioned, sha256

FORMAT = 2
MANIFEST, WEIGHTS = "model.json", "model.safetensors"
FEATURES, RESNET = "image_features.npy", "resnet50.safetensors"
CURVE, PHOTO_FOLDERS = "learning_curve.tsv", "photo_folders.json"
ROUND_TRIP = "round_trip.json"
RECORDS = CURVE, ROUND_TRIP  # for people, and never read by translation
LONGEST_SOURCE = 256


@dataclass(frozen=True)
class Language(Section):
    tokenising: Tokenising
    start_token: int  # the decoder's first input when it writes this language
    subwords: str = "subwords"  # the subfolder with its vocabulary
    codec: Literal["bpe", "sentencepiece", "words"] = "bpe"  # the kind of that


@dataclass(frozen=True, kw_only=True)
class Manifest(Section):
    architecture: Architecture
    parameters: int
    languages: dict[str, Language]
    directions: list[tuple[str, str]]  # source and target
    image_source: ImageSource
    retrieval: Retrieval | None
    decoding: Decoding  # what `Translator` does unless told otherwise
    training: dict[str, Any]  # a record for people; translation never reads it
    longest_source: int = LONGEST_SOURCE  # subwords; a longer line is translated in parts
    # By target language, as tuned on dev. They hold where `decoding` has none.
    length_penalties: dict[str, float] = field(default_factory=dict)
    placeholders: bool = False  # whether it was taught to carry them
    profiles: list[str] = field(default_factory=list)  # the languages that have one stored
    files: dict[str, str] = field(default_factory=dict)  # with their hashes; format 1 has none

    @classmethod
    def load(cls, folder: Path) -> Self:
        with read_versioned(folder / MANIFEST, FORMAT, "model") as stored:
            del stored["format"]
        try:
            manifest = TypeAdapter(cls).validate_python(stored)
            faults = list(manifest._faults())
        except ValidationError as error:
            faults = [f"`{'.'.join(map(str, e['loc']))}`: {e['msg']}" for e in error.errors()]
        if faults:
            raise UserError(f"{folder / MANIFEST}: this model is damaged ({'; '.join(faults)})")
        return manifest

    def save(self, folder: Path) -> None:
        write_json(folder / MANIFEST, {"format": FORMAT, **asdict(self)})

    def seal(self, folder: Path) -> None:
        """Save it with the hashes of the folder's files, which must all be there."""
        hashes = file_hashes(folder)
        replace(
            self, files={n: hashes[n] for n in hashes if n not in (MANIFEST, PHOTO_FOLDERS)}
        ).save(folder)

    def check_files(self, folder: Path) -> None:
        for name, digest in self.files.items():
            path = folder / name
            if name not in RECORDS and not (path.is_file() and sha256(path) == digest):
                state = "is not as it was written" if path.exists() else "is missing"
                raise UserError(f"{folder}: this model is damaged ({name} {state})")

    def copy_files(self, folder: Path, out: Path) -> None:
        """The model's own files, without any that a user has added."""
        self.check_files(folder)
        for name in (MANIFEST, *(self.files or file_hashes(folder))):
            if (folder / name).exists():
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, out / name)

    def _faults(self) -> Iterator[str]:
        """Describe each way in which its values contradict one another."""
        shape, codes = self.architecture, {code for pair in self.directions for code in pair}
        if not codes or codes != self.languages.keys():
            yield "`directions` and `languages` have different codes"
        if shape.kind == "transformer" and shape.width % shape.heads:
            yield "`architecture.width` is no multiple of its `heads`"
        if (self.image_source == "none") != (shape.image_width is None):
            yield "`image_source` does not fit `architecture.image_width`"
        if (self.image_source == "retrieved") != (self.retrieval is not None):
            yield "`image_source` does not fit `retrieval`"
        if not all(0 <= x.start_token < shape.vocabulary for x in self.languages.values()):
            yield "a `start_token` is not in the vocabulary"
        if not all(abs(penalty) <= MAX_PENALTY for penalty in self.length_penalties.values()):
            yield f"a length penalty is beyond ±{MAX_PENALTY}"
        if self.longest_source < 2:
            yield "`longest_source` is less than 2"
        names = map(Path, [*self.files, *(x.subwords for x in self.languages.values())])
        if any(name.is_absolute() or ".." in name.parts for name in names):
            yield "it names a file outside its folder"


def longest_source(lengths: np.ndarray) -> int:
    """A model that meets a source much longer than those of training leaves part of it out."""
    return int(np.clip(1.25 * np.quantile(lengths, 0.999), 24, LONGEST_SOURCE))
