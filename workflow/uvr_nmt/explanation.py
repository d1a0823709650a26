"""What a `vr` model sees in a sentence's pictures, as one self-contained page."""

import base64
import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from uvr_nmt.corpora.captions import TWIN
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import PHOTO_FOLDERS
from uvr_nmt.reading import read_json
from uvr_nmt.templates import render
from uvr_nmt.translator import Translator
from uvr_nmt.visual.folder import find_photos
from uvr_nmt.visual.photos import load_pixels

log = logging.getLogger(__name__)


def explanation_page(translator: Translator, sentence: str, folders: Sequence[Path] | None) -> str:
    loaded = translator.models[0]
    if not loaded.manifest.retrieval:
        raise UserError(f"{loaded.folder}: this model retrieves no pictures. Only a vr model does.")
    tokens, _ = translator.prepare(sentence)
    if not tokens:
        raise UserError("the sentence has no word that the model can read")
    table = loaded.retriever.table
    topics, images = (ids[0][ids[0] >= 0] for ids in loaded.retriever.retrieve([tokens]))
    names = [table.images[image] for image in images]
    if not folders and (loaded.folder / PHOTO_FOLDERS).exists():
        folders = [Path(folder) for folder in read_json(loaded.folder / PHOTO_FOLDERS)]
    photos = [
        {
            "name": name,
            "picture": _picture(name, folders or ()),
            "topics": [table.tfidf.words[t] for t in topics if table.postings[t, image]],
        }
        for name, image in zip(names, images, strict=True)
    ]
    if not all(photo["picture"] for photo in photos):
        log.warning(
            "some photos were not found, and are only named. Give their folder in --photos."
        )
    return render(
        "explanation.html.jinja",
        sentence=sentence,
        languages=loaded.direction,
        translation=translator.translate([sentence])[0],
        topics=[table.tfidf.words[topic] for topic in topics],
        photos=photos,
        words=_words(translator, tokens, len(names)),
    )


@torch.inference_mode()
def _words(translator: Translator, tokens: str, images: int) -> list[dict[str, Any]]:
    """Each word's gate and attention, as the means over its subwords."""
    (member,), codec = translator.members([tokens], None), translator.vocabularies.source
    model = member.model
    assert member.images is not None
    assert model.fusion is not None
    seen = member.images.gather(np.arange(1), model.device)
    parts = []
    for ids in codec.cut(codec.encode(tokens), translator.vocabularies.longest_source):
        attention, gate, _ = model.fusion.look(model.encode(torch.tensor([ids])).states, *seen)
        parts.append(torch.cat([gate, attention[..., :images]], 2)[0, :-1])
    words = tokens.split()
    means = [
        x.mean(0).tolist()
        for x in torch.cat(parts).split([len(codec.encode(w)) - 1 for w in words])
    ]
    return [
        {"text": translator.source.detokenise(word), "gate": gate, "attention": attention}
        for word, (gate, *attention) in zip(words, means, strict=True)
    ]


def _picture(name: str, folders: Sequence[Path]) -> str | None:
    """The crop that ResNet50 saw, as a data URI."""
    if twin := TWIN.search(name):
        folders, name = folders[int(twin[0][1:]) - 1 :], name[: twin.start()]
    for folder in folders:
        if folder.name and folder.is_dir() and (found := find_photos(folder, [name])):
            jpeg = io.BytesIO()
            Image.fromarray(load_pixels(folder / found[name])).save(jpeg, "JPEG", quality=85)
            return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
    return None
