"""What a `vr` model sees in a sentence's pictures, as one self-contained page."""

import logging
from collections.abc import Sequence
from pathlib import Path

from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import PHOTO_FOLDERS
from uvr_nmt.templates import render
from uvr_nmt.translation.inspection import as_read, by_word, look
from uvr_nmt.translation.translator import Translator
from uvr_nmt.util.reading import read_json
from uvr_nmt.vision.photos import picture

log = logging.getLogger(__name__)


def explanation_page(translator: Translator, sentence: str, folders: Sequence[Path] | None) -> str:
    loaded = translator.models[0]
    if not loaded.manifest.retrieval:
        raise UserError(f"{loaded.folder}: this model retrieves no pictures. Only a vr model does.")
    tokens = as_read(translator, sentence)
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
            "picture": picture(name, folders or ()),
            "topics": [table.tfidf.words[t] for t in topics if table.postings[t, image]],
        }
        for name, image in zip(names, images, strict=True)
    ]
    if not all(photo["picture"] for photo in photos):
        log.warning(
            "some photos were not found, and are only named. Give their folder in --photos."
        )
    (member,) = translator.members([tokens], None)
    words = by_word(translator, tokens, look(translator, member, [tokens])[0])
    return render(
        "explanation.html.jinja",
        sentence=sentence,
        languages=loaded.direction,
        translation=translator.translate([sentence])[0],
        topics=[table.tfidf.words[topic] for topic in topics],
        photos=photos,
        words=[word | {"attention": word["attention"][: len(names)]} for word in words],
    )
