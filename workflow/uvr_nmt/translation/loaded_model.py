"""A model folder in memory, ready to translate in one direction."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.contents import load_model, load_profile, load_vocabularies
from uvr_nmt.model_folder.manifest import FEATURES, RESNET, Manifest
from uvr_nmt.models.inference import for_inference, resolve_precision
from uvr_nmt.models.seq2seq import SentenceImages
from uvr_nmt.settings import SearchPrecision
from uvr_nmt.util.devices import pick_dtype
from uvr_nmt.vision.features import open_features

if TYPE_CHECKING:
    from uvr_nmt.vision.resnet import PhotoEncoder

OwnImages = Sequence[str | PathLike[str] | None] | np.ndarray | SentenceImages


class LoadedModel:
    def __init__(
        self, folder: Path, device: torch.device, precision: SearchPrecision | None, to: str | None
    ) -> None:
        self.folder, self.manifest = folder, Manifest.load(folder)
        self.direction = self._direction(to)
        model = load_model(folder, self.manifest, device)
        if self.direction != self.manifest.directions[0]:
            model = model.reversed_direction()
        self.precision = resolve_precision(model, precision or self.manifest.decoding.precision)
        self.model = for_inference(model, self.precision)
        self.vocabularies = load_vocabularies(folder, self.manifest)
        source = self.direction[0]
        self.profile = load_profile(folder, self.manifest, source, self.vocabularies[source])
        # The table's captions are in the first direction's source language.
        self.retrieves = bool(self.manifest.retrieval) and source == self.manifest.directions[0][0]
        if self.manifest.retrieval and self.retrieves:
            # Imported here, as ResNet is below, so that a text model starts without them.
            from uvr_nmt.vision.retrieval import Retriever
            from uvr_nmt.vision.table import LookupTable

            self.retriever = Retriever(LookupTable.load(folder), self.manifest.retrieval)
            self._features = open_features(folder / FEATURES)
            shape = len(self.retriever.table.images), self.manifest.architecture.image_width
            if self._features.shape != shape:
                raise UserError(f"{folder}: this model is damaged ({FEATURES} is not {shape})")

    def member(self, tokenised: list[str], own: OwnImages | None, lines: Sequence[int]) -> Member:
        """The model, with the images that it reads for those sentences.

        `lines` has the number of sentences in each line, for `own` has one image for each line.
        """
        if self.manifest.image_source == "own":
            rows = np.repeat(np.arange(len(lines)), lines).tolist()
            return Member(self.model, self._own_images(own, len(lines))).for_rows(rows)
        if self.retrieves:
            ids = self.retriever.retrieve(tokenised).images
            return Member(self.model, SentenceImages(ids, self._features))
        return Member(self.model)

    def _direction(self, to: str | None) -> tuple[str, str]:
        directions = self.manifest.directions
        fitting = [pair for pair in directions if to in (None, pair[1])]
        if len(fitting) != 1:
            targets = " or ".join(target for _, target in directions)
            advice = f", not {to}" if to else ". Say which, with `--to`."
            raise UserError(f"{self.folder}: this model translates into {targets}{advice}")
        return fitting[0]

    def _own_images(self, images: OwnImages | None, sentences: int) -> SentenceImages:
        if images is None:
            raise UserError(f"{self.folder}: this model needs each sentence's photo (--images)")
        width = self.manifest.architecture.image_width or 0
        if isinstance(images, SentenceImages):
            return self._checked(images, width)
        if len(images) != sentences:
            raise UserError(f"{len(images):,} images were given for {sentences:,} sentences")
        if isinstance(images, np.ndarray):
            own = SentenceImages(np.arange(sentences)[:, None], images.astype(np.float16))
            return self._checked(own, width)
        rows = {photo: row for row, photo in enumerate(dict.fromkeys(filter(None, images)))}
        batches = self._photo_encoder.encode([Path(photo) for photo in rows]) if rows else []
        features = np.concatenate([*batches, np.zeros((1, width), np.float16)])  # never empty
        ids = np.array([rows[photo] if photo else -1 for photo in images], np.int64)
        return SentenceImages(ids[:, None], features)

    def _checked(self, images: SentenceImages, width: int) -> SentenceImages:
        if (found := images.features.shape[1:]) != (width,):
            raise UserError(f"{self.folder}: this model needs {width} features a row, not {found}")
        return images

    @cached_property
    def _photo_encoder(self) -> "PhotoEncoder":
        from uvr_nmt.vision.resnet import PhotoEncoder

        if not (self.folder / RESNET).exists():
            raise UserError(
                f"{self.folder}: this model was trained on ready-made features, not on photos. "
                "Give it a .npy array of features made the same way."
            )
        device = self.model.device
        return PhotoEncoder(self.folder / RESNET, device, pick_dtype("auto", device))
