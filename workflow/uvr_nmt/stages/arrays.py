"""Image features that come from other features."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np

from uvr_nmt.arrays import filling
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.visual.features import half_rows, open_features

BLOCK = 4096  # rows

log = logging.getLogger(__name__)


def import_features(out: Path, listing: Captions, given: Path) -> None:
    """`given` has a row for each line, or else for each photo, in the order of first mention."""
    names, features = [caption.image for caption in listing.read()], open_features(given)
    rows = np.sort(
        [*{name: row for row, name in reversed(list(enumerate(names))) if name}.values()]
    )
    if len(features) not in (len(names), len(rows)):
        raise UserError(
            f"{given} has {len(features):,} rows, but {listing.image_ids or listing.path} has "
            f"{len(names):,} lines, which name {len(rows):,} photos"
        )
    rows = rows if len(features) == len(names) else np.arange(len(rows))
    with filling(out / "features.npy", np.float16, (len(rows), features.shape[1])) as stored:
        for start in range(0, len(rows), BLOCK):
            stored[start : start + BLOCK] = half_rows(features, rows[start : start + BLOCK], given)
    log.info(f"{len(rows):,} features of width {features.shape[1]} are taken from {given}")


def join_features(out: Path, parts: list[Path]) -> None:
    arrays = list(map(open_features, parts))
    if len({array.shape[1] for array in arrays}) > 1:
        widths = ", ".join(str(array.shape[1]) for array in arrays)
        raise UserError(f"the collections in `images` have features of unequal widths: {widths}")
    shape = sum(map(len, arrays)), arrays[0].shape[1]
    with filling(out / "features.npy", np.float16, shape) as stored:
        np.concatenate(arrays, out=stored)


def control_features(out: Path, real: Path, kind: Literal["shuffled", "random"]) -> None:
    features, random = open_features(real), np.random.default_rng(0)
    order = random.permutation(len(features))
    sample = features[np.sort(order[:BLOCK])].astype(np.float32)
    with filling(out / "features.npy", np.float16, features.shape) as stored:
        for start in range(0, len(order), BLOCK):
            block = features[order[start : start + BLOCK]]
            if kind == "random":
                block = random.normal(sample.mean(0), sample.std(0), block.shape)
            stored[start : start + BLOCK] = block
