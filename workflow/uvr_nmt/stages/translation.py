"""Translating a test set, as `uvr translate` would."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import write_lines
from uvr_nmt.inspection import with_wrong_images
from uvr_nmt.models.inputs import SentenceImages
from uvr_nmt.progress import progress
from uvr_nmt.reading import read_lines
from uvr_nmt.settings import Decoding
from uvr_nmt.translation.translator import Translator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnPhotos:
    images: Path
    features: Path

    def open(self) -> SentenceImages:
        return SentenceImages(np.load(self.images), np.load(self.features, "r"))


def translate(
    out: Path,
    model: Path,
    sources: Path,
    to: str,
    own_images: OwnPhotos | None,
    wrong_images: bool,
    settings: Decoding,
    device: str,
) -> None:
    translator = Translator.load(model, device, settings.precision, to)
    write_translation(out, translator, sources, own_images, wrong_images, settings)


def write_translation(
    out: Path,
    translator: Translator,
    sources: Path,
    own: OwnPhotos | None,
    wrong_images: bool,
    settings: Decoding,
) -> None:
    lines = list(read_lines(sources))
    images = own.open() if own else None
    if wrong_images:
        translator.engine = with_wrong_images(translator.engine)
    with progress(out.name, len(lines)) as report:
        found = translator.search(
            lines, images, settings, on_progress=lambda share: report(int(share * len(lines)))
        )
    # The papers score the model's own tokens, which Moses may not find again in the text.
    target = translator.target
    tokens = (
        best.tokens if target.detokenise(best.tokens) == best.text else target.tokenise(best.text)
        for (best,) in found
    )
    write_lines(out / "tokens.txt", tokens)
    write_lines(out / "hypotheses.txt", (best.text for (best,) in found))
    write_lines(out / "precision.txt", [translator.models[0].precision])
    log.info(f"{len(lines):,} sentences, with a beam of {settings.beam}")
