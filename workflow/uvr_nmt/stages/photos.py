"""Which photos there are, and which belongs to each sentence."""

import logging
from pathlib import Path

import numpy as np

from uvr_nmt.arrays import filling
from uvr_nmt.atomic import replacing, write_lines
from uvr_nmt.corpora.captions import is_coco, read_image_names
from uvr_nmt.errors import UserError
from uvr_nmt.reading import read_lines
from uvr_nmt.visual.features import half_rows, open_features

BLOCK = 4096  # rows

log = logging.getLogger(__name__)


def photos(out: Path, listing: Path, folder: Path | None, skip_missing: bool, advice: str) -> None:
    """List each named photo once, if it is in `folder`. With ready-made features, all count."""
    places = _first_places(read_image_names(listing))
    missing = [name for name in places if folder and not (folder / name).is_file()]
    if missing and not skip_missing:
        entry = f"{'caption' if is_coco(listing) else 'line'} {places[missing[0]] + 1}"
        raise UserError(
            f"{listing}, {entry}: photo {missing[0]} is missing from {folder} "
            f"({len(missing):,} of {len(places):,} are).\n"
            f"To go on with those that are there, set missing_images=skip.\n{advice}".strip()
        )
    absent = set(missing)
    write_lines(out / "images.txt", (name for name in places if name not in absent))
    log.info(
        f"{listing}: {len(places) - len(missing):,} of {len(places):,} photos are present, "
        f"and {len(missing):,} missing ones are skipped"
    )


def import_features(out: Path, listing: Path, given: Path) -> None:
    """Take each photo's features from the row of the first line that names it."""
    names, features = read_image_names(listing), open_features(given)
    if len(features) != len(names):
        raise UserError(
            f"{given} has {len(features):,} rows, but {listing} has {len(names):,} lines"
        )
    rows = np.fromiter(_first_places(names).values(), np.int64)
    with filling(out / "features.npy", np.float16, (len(rows), features.shape[1])) as stored:
        for start in range(0, len(rows), BLOCK):
            stored[start : start + BLOCK] = half_rows(features, rows[start : start + BLOCK], given)
    log.info(f"{len(rows):,} features of width {features.shape[1]} are taken from {given}")


def own_photos(out: Path, photos: Path, present: Path) -> None:
    rows = {name: row for row, name in enumerate(read_lines(present))}
    ids = np.array([rows.get(name, -1) for name in read_lines(photos)], np.int32)
    with replacing(out / "images.npy") as scratch:
        np.save(scratch, ids[:, None])
    log.info(f"{np.count_nonzero(ids >= 0):,} of {len(ids):,} sentences have a photo")


def _first_places(names: list[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if name:
            places.setdefault(name, place)
    return places
