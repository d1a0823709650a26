"""Which photos there are, and which belongs to each sentence."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import replacing, write_lines
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.parallel import job_threads
from uvr_nmt.reading import read_lines
from uvr_nmt.visual.folder import find_photos
from uvr_nmt.visual.photos import fault_in

log = logging.getLogger(__name__)


def photos(
    out: Path, listing: Captions, folder: Path | None, skip_missing: bool, advice: str
) -> None:
    """List each named photo once, if it is in `folder`. With ready-made features, all count."""
    names = listing.image_ids or listing.path
    if folder and not (listing.image_ids or listing.names_photos()):
        raise UserError(f"{names}: does not name each caption's photo, so it needs `image_ids`")
    if folder and not folder.is_dir():
        raise UserError(f"{folder}: `photos` must be a folder")
    places = {caption.image: caption.place for caption in reversed(listing.read()) if caption.image}
    wanted = sorted(places, key=places.__getitem__)
    files = find_photos(folder, wanted) if folder else dict.fromkeys(wanted, "")
    missing = [name for name in wanted if name not in files]
    if missing and not skip_missing:
        raise UserError(
            f"{names}, {listing.unit} {places[missing[0]]}: photo {missing[0]} is missing from "
            f"{folder} ({len(missing):,} of {len(places):,} are).\n"
            f"To go on with those that are there, set missing_images=skip.\n{advice}".strip()
        )
    if folder:
        _check_readable([folder / file for file in files.values()])
    write_lines(out / "images.txt", files)
    write_lines(out / "files.txt", files.values())
    log.info(
        f"{names}: {len(files):,} of {len(places):,} photos are present, "
        f"and {len(missing):,} missing ones are skipped"
    )


def _check_readable(paths: list[Path]) -> None:
    with ThreadPoolExecutor(job_threads()) as pool:
        faults = list(filter(None, pool.map(fault_in, paths)))
    if faults:
        raise UserError(
            "\n".join([f"{len(faults):,} of {len(paths):,} photos are unusable:", *faults])
        )


def own_photos(out: Path, photos: Path, present: Path) -> None:
    rows = {name: row for row, name in enumerate(read_lines(present))}
    ids = np.array([rows.get(name, -1) for name in read_lines(photos)], np.int32)
    with replacing(out / "images.npy") as scratch:
        np.save(scratch, ids[:, None])
    log.info(f"{np.count_nonzero(ids >= 0):,} of {len(ids):,} sentences have a photo")


def join_captions(out: Path, captions: list[Captions], present: list[Path]) -> None:
    """A name that an earlier collection has is marked `@N`, where N is its collection's number."""
    images: dict[str, None] = {}
    records = []
    for number, (collection, listed) in enumerate(zip(captions, present, strict=True), 1):
        names = {n: f"{n}@{number}" if n in images else n for n in read_lines(listed)}
        images |= dict.fromkeys(names.values())
        kept = (caption for caption in collection.read() if caption.image in names)
        records += [{"image": names[caption.image], "caption": caption.text} for caption in kept]
    write_lines(out / "images.txt", images)
    write_lines(out / "captions.jsonl", map(json.dumps, records))
    log.info(f"{len(records):,} captions of {len(images):,} photos")
