"""Which photos there are, and their features."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import RESNET
from uvr_nmt.pipeline.stage import (
    CHECKS_PHOTOS,
    CHECKS_TEXT,
    Cost,
    DeviceStage,
    Output,
    Rule,
    Stage,
    Unkeyed,
    expected_size,
    files_in,
)
from uvr_nmt.util.atomic import filling, replacing, resuming, write_lines
from uvr_nmt.util.process_pool import job_threads
from uvr_nmt.util.progress import progress
from uvr_nmt.util.reading import read_lines
from uvr_nmt.vision.features import half_rows, open_features
from uvr_nmt.vision.folder import find_photos
from uvr_nmt.vision.photos import fault_in

BLOCK = 4096  # rows
PHOTO_MB, FEATURES_MB, ABSENT_PHOTOS = 0.15, 4096e-6, 30_000  # for estimates

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ListPhotos(Stage):
    """List each named photo that is present, and check that it can be read."""

    rule = Rule("photos", all_cores=True, priority=CHECKS_TEXT)
    names, files = Output("images.txt"), Output("files.txt")

    listing: Captions
    photos: Path | None  # with ready-made features there is no folder, and all names count
    skip_missing: bool
    advice: Unkeyed[str]  # on how to get them

    def run(self) -> None:
        listing, folder, named_in = (
            self.listing,
            self.photos,
            self.listing.image_ids or self.listing.path,
        )
        if folder and not (listing.image_ids or listing.names_photos()):
            raise UserError(
                f"{named_in}: does not name each caption's photo, so it needs `image_ids`"
            )
        if folder and not folder.is_dir():
            raise UserError(f"{folder}: `photos` must be a folder")
        places = {x.image: x.place for x in reversed(listing.read()) if x.image}
        wanted = sorted(places, key=places.__getitem__)
        files = find_photos(folder, wanted) if folder else dict.fromkeys(wanted, "")
        missing = [name for name in wanted if name not in files]
        if missing and not self.skip_missing:
            raise UserError(
                f"{named_in}, {listing.unit} {places[missing[0]]}: photo {missing[0]} is missing "
                f"from {folder} ({len(missing):,} of {len(places):,} are).\nTo go on with those "
                f"that are there, set missing_images=skip.\n{self.advice}".strip()
            )
        paths = [folder / file for file in files.values()] if folder else []
        with ThreadPoolExecutor(job_threads()) as pool:
            if faults := list(filter(None, pool.map(fault_in, paths))):
                summary = f"{len(faults):,} of {len(paths):,} photos are unusable:"
                raise UserError("\n".join([summary, *faults]))
        write_lines(self.names, files)
        write_lines(self.files, files.values())
        log.info(
            f"{named_in}: {len(files):,} of {len(places):,} photos are present, "
            f"and {len(missing):,} missing ones are skipped"
        )


@dataclass(frozen=True)
class Resnet(Stage):
    """Fetch and check ResNet50's weights."""

    rule = Rule("resnet", Cost(disk_mb=102), local=True, priority=CHECKS_PHOTOS)
    weights = Output(RESNET)

    given: Path | None

    def run(self) -> None:
        from safetensors.torch import save

        from uvr_nmt.vision.resnet import REPOSITORY, download_weights, load_resnet

        with replacing(self.weights) as scratch:
            scratch.write_bytes(save(load_resnet(self.given or download_weights()).state_dict()))
        log.info(f"weights are from {self.given or REPOSITORY}")


@dataclass(frozen=True)
class FeatureArray(Stage):
    features = Output("features.npy")  # float16, with a row for each photo


@dataclass(frozen=True)
class Features(FeatureArray, DeviceStage):
    """Encode photos with frozen ResNet50, resuming if an earlier try was cut off."""

    rule = Rule(
        "features", Cost(4000, 0, 15, 0.01), all_cores=True, priority=CHECKS_PHOTOS, cached=True
    )

    files: Path
    photos: Path
    weights: Path

    def run(self) -> None:
        import torch

        from uvr_nmt.util.devices import pick_dtype
        from uvr_nmt.vision.resnet import WIDTH, PhotoEncoder

        device = torch.device(self.device)
        encoder = PhotoEncoder(self.weights, device, pick_dtype("auto", device))
        paths = [self.photos / name for name in read_lines(self.files)]
        log.info(f"{len(paths):,} photos of {self.photos}, on {device} in {encoder.dtype}")
        with (
            resuming(self.features, np.float16, (len(paths), WIDTH)) as stored,
            progress("photos", len(paths)) as report,
        ):
            if stored.done:
                log.info(f"resuming after photo {stored.done:,}")
            for batch in encoder.encode(paths[stored.done :]):
                stored.append(batch)
                report(stored.done)

    def estimate_output(self) -> float:
        photos = expected_size(list(files_in(self.photos))) / PHOTO_MB
        return FEATURES_MB * (photos or ABSENT_PHOTOS)


@dataclass(frozen=True)
class ImportFeatures(FeatureArray):
    """Take ready-made features in place of photos."""

    rule = Rule("import_features", Cost(disk_per_mb=1), priority=CHECKS_PHOTOS)

    listing: Captions
    given: Path  # a row for each line, or else for each photo in the order of first mention

    def run(self) -> None:
        names, given = [caption.image for caption in self.listing.read()], open_features(self.given)
        first_rows = {name: row for row, name in reversed(list(enumerate(names))) if name}
        rows = np.sort(list(first_rows.values()))
        if len(given) not in (len(names), len(rows)):
            named_in = self.listing.image_ids or self.listing.path
            raise UserError(
                f"{self.given} has {len(given):,} rows, but {named_in} has "
                f"{len(names):,} lines, which name {len(rows):,} photos"
            )
        rows = rows if len(given) == len(names) else np.arange(len(rows))
        with filling(self.features, np.float16, (len(rows), given.shape[1])) as stored:
            for block in (slice(start, start + BLOCK) for start in range(0, len(rows), BLOCK)):
                stored[block] = half_rows(given, rows[block], self.given)
        log.info(f"{len(rows):,} features of width {given.shape[1]} are taken from {self.given}")


@dataclass(frozen=True)
class JoinFeatures(FeatureArray):
    """Put the features of several collections together."""

    rule = Rule("join_features", Cost(disk_per_mb=1), local=True, priority=CHECKS_PHOTOS)

    parts: list[Path]

    def run(self) -> None:
        arrays = list(map(open_features, self.parts))
        if len({array.shape[1] for array in arrays}) > 1:
            widths = ", ".join(str(array.shape[1]) for array in arrays)
            raise UserError(
                f"the collections in `images` have features of unequal widths: {widths}"
            )
        shape = sum(map(len, arrays)), arrays[0].shape[1]
        with filling(self.features, np.float16, shape) as stored:
            np.concatenate(arrays, out=stored)


@dataclass(frozen=True)
class ControlFeatures(FeatureArray):
    """Shuffle features, or replace them by noise."""

    rule = Rule("control_features", Cost(disk_per_mb=1), local=True)

    real: Path
    kind: Literal["shuffled", "random"]

    def run(self) -> None:
        real, random = open_features(self.real), np.random.default_rng(0)
        order = random.permutation(len(real))
        sample = real[np.sort(order[:BLOCK])].astype(np.float32)
        with filling(self.features, np.float16, real.shape) as stored:
            for start in range(0, len(order), BLOCK):
                block = real[order[start : start + BLOCK]]
                if self.kind == "random":
                    block = random.normal(sample.mean(0), sample.std(0), block.shape)
                stored[start : start + BLOCK] = block
