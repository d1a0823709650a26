"""`uvr index` and `uvr retrieve`."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.cli.streams import Input, emit, input_blocks
from uvr_nmt.errors import UserError
from uvr_nmt.settings import Retrieval, Tokenising, Topics
from uvr_nmt.util.ownership import replacing_own

log = logging.getLogger(__name__)


def index(
    captions: Annotated[Path, typer.Argument(help="Captions: lines, a table, or COCO's JSON.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the table in.")],
    image_ids: Annotated[
        Path | None,
        typer.Option(help="Each caption's photo. Without it, photos are named by line number."),
    ] = None,
    language: Annotated[str, typer.Option(help="The captions' language.")] = "en",
    w: Annotated[
        int, typer.Option("--w", "-w", min=1, max=32, help="Topics for each caption.")
    ] = Topics.w,
    stopwords: Annotated[
        Path | None, typer.Option(help="Stop-words, one a line, in place of stopwords-iso's.")
    ] = None,
) -> None:
    """Build DIR/lookup_table.parquet, with one row for each topic and image."""
    from uvr_nmt.corpora.captions import Captions
    from uvr_nmt.model_folder.manifest import MANIFEST
    from uvr_nmt.text.joiner import learn_letters
    from uvr_nmt.text.tokenise import learns_letters
    from uvr_nmt.vision.indexing import build_table, topics_of_captions
    from uvr_nmt.vision.table import TopicRules

    if (out / MANIFEST).exists():
        raise UserError(f"{out}: is a model folder, whose table must stay as it was in training")
    entries, tokenising = Captions(captions, image_ids).read(), Tokenising()
    if learns_letters(tokenising, language):
        tokenising = Tokenising(letters=learn_letters(entry.text for entry in entries))
    rules = TopicRules(language, tokenising, w, Topics.min_weight)
    found = topics_of_captions(entries, captions, rules, stopwords)
    table = build_table(found, list(dict.fromkeys(found.images)), rules)
    with replacing_own(out, "index", [captions, *filter(None, (image_ids, stopwords))]) as scratch:
        table.save(scratch)
    log.info(f"{out}: {table.summary()}")


def retrieve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An index or a vr model folder.")],
    input: Input = None,
    m: Annotated[
        int | None,
        typer.Option("--m", "-m", min=0, help="Images for each line: 5, or the model's."),
    ] = None,
    own_photo: Annotated[
        bool,
        typer.Option("--own-photo", help="Let a caption retrieve the photo that it describes."),
    ] = False,
) -> None:
    """For each input line, print a JSON line with its topics and images, best first."""
    from uvr_nmt.model_folder.manifest import MANIFEST, Manifest
    from uvr_nmt.vision.retrieval import Retriever
    from uvr_nmt.vision.table import LookupTable

    table = LookupTable.load(folder)
    settings = ((folder / MANIFEST).exists() and Manifest.load(folder).retrieval) or Retrieval()
    settings = replace(
        settings, m=settings.m if m is None else m, own_photo=own_photo or settings.own_photo
    )
    retriever = Retriever(table, settings)
    for lines in input_blocks(input):
        emit(json.dumps(found._asdict(), ensure_ascii=False) for found in retriever.find(lines))
