"""Photos for a self-contained page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from uvr_nmt.corpora.captions import TWIN
from uvr_nmt.visual.folder import find_photos
from uvr_nmt.visual.photos import load_pixels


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
