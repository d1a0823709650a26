"""ResNet50's weights, and the features of photos."""

import logging
from pathlib import Path

import numpy as np
from safetensors.torch import save

from uvr_nmt.arrays import resuming
from uvr_nmt.atomic import replacing
from uvr_nmt.errors import UserError
from uvr_nmt.hardware import pick_device, pick_dtype, tune_memory
from uvr_nmt.progress import progress
from uvr_nmt.reading import read_lines, sha256
from uvr_nmt.visual.resnet import WIDTH, PhotoEncoder, load_resnet

# torchvision's IMAGENET1K_V1, which also made Multi30K's official features.
REPOSITORY, REVISION = "timm/resnet50.tv_in1k", "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa"
SHA256 = "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888"

log = logging.getLogger(__name__)


def resnet(out: Path, given: Path | None) -> None:
    weights = given or _download_weights()
    with replacing(out / "resnet50.safetensors") as scratch:
        scratch.write_bytes(save(load_resnet(weights).state_dict()))
    log.info(f"weights are from {given or REPOSITORY}")


def features(out: Path, files: Path, folder: Path, weights: Path, device: str) -> None:
    tune_memory()
    where = pick_device(device)
    encoder = PhotoEncoder(weights, where, pick_dtype("auto", where))
    photos = [folder / name for name in read_lines(files)]
    log.info(f"{len(photos):,} photos of {folder}, on {where} in {encoder.dtype}")
    with (
        resuming(out / "features.npy", np.float16, (len(photos), WIDTH)) as stored,
        progress("photos", len(photos)) as report,
    ):
        if stored.done:
            log.info(f"resuming after photo {stored.done:,}")
        for batch in encoder.encode(photos[stored.done :]):
            stored.append(batch)
            report(stored.done)


def _download_weights() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:  # the client's network errors have no common base
        raise UserError(
            f"ResNet50's weights, {REPOSITORY} on huggingface.co: the download failed ({error})\n"
            "If you can get model.safetensors another way, name it in `resnet_weights`."
        ) from None
    if sha256(path) != SHA256:
        raise UserError(f"{path.resolve()}: its sha256 hash is not {SHA256}. Delete it and rerun.")
    return path
