"""A photo file as the pixels that ResNet50 was trained on, or as a picture for a page."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from uvr_nmt.corpora.captions import TWIN
from uvr_nmt.errors import UserError
from uvr_nmt.vision.folder import find_photos

SHORTER_SIDE, CROP = 256, 224
MAX_PIXELS = 80_000_000


def load_pixels(path: Path) -> np.ndarray:
    """[224, 224, 3] bytes: the centre of the photo, once its shorter side is 256."""
    with _opened(path) as file:
        ImageOps.exif_transpose(file, in_place=True)
        return np.asarray(_centre(_as_rgb(file)))


def fault_in(path: Path) -> str | None:
    """Why the photo cannot be read, if it cannot. A JPEG is decoded small, which is quick."""
    try:
        with _opened(path) as file:
            file.draft(None, (1, 1))
            file.load()
    except UserError as error:
        return str(error)
    return None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield file
    except Image.DecompressionBombError:
        raise UserError(f"{path}: has more than the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:
        if isinstance(error, UnidentifiedImageError) and _is_heic(path):
            raise UserError(f"{path}: is a HEIC photo. Save it as JPEG, PNG or WebP.") from None
        cause = getattr(error, "strerror", None) or f"it is corrupt or not an image: {error}"
        raise UserError(f"{path}: cannot read this photo ({cause})") from None


def _is_heic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1")


def _as_rgb(photo: Image.Image) -> Image.Image:
    """The photo as a viewer shows it. `convert` alone clips 16-bit grey and ignores alpha."""
    if photo.mode.startswith("I;16"):
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        white = Image.new("RGBA", photo.size, "white")
        photo = Image.alpha_composite(white, photo.convert("RGBA"))
    return photo.convert("RGB")


def _centre(photo: Image.Image) -> Image.Image:
    """torchvision's Resize and CenterCrop, computing only the pixels that are kept."""
    box = []
    for side in photo.size:
        resized = int(SHORTER_SIDE * side / min(photo.size))
        margin = round((resized - CROP) / 2)
        box.append((margin * side / resized, (margin + CROP) * side / resized))
    (left, right), (top, bottom) = box
    return photo.resize((CROP, CROP), Image.Resampling.BILINEAR, (left, top, right, bottom))


def picture(name: str, folders: Sequence[Path]) -> str | None:
    """The crop that ResNet50 saw, as a data URI."""
    if twin := TWIN.search(name):
        folders, name = folders[int(twin[0][1:]) - 1 :], name[: twin.start()]
    for folder in folders:
        if folder.name and folder.is_dir() and (found := find_photos(folder, [name])):
            jpeg = io.BytesIO()
            Image.fromarray(load_pixels(folder / found[name])).save(jpeg, "JPEG", quality=85)
            return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
    return None
