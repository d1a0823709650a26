"""Topics of captions, the lookup table, and each sentence's images."""

import logging
import math
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from uvr_nmt.arrays import filling
from uvr_nmt.corpora.captions import Captions, photo_id, read_image_names
from uvr_nmt.errors import UserError
from uvr_nmt.progress import progress
from uvr_nmt.reading import blocks, count_lines, read_lines
from uvr_nmt.settings import Retrieval
from uvr_nmt.text.tokenise import TokeniserSpec
from uvr_nmt.text.vocabularies import load_codec
from uvr_nmt.visual.indexing import CaptionTopics, build_table, topics_of_captions
from uvr_nmt.visual.retrieval import Retriever
from uvr_nmt.visual.table import LookupTable, TopicRules

BLOCK = 16_384  # sentences

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rules:
    language: str
    tokenising: TokeniserSpec
    w: int
    min_weight: float | None
    subwords: Path | None

    def load(self) -> TopicRules:
        subwords = load_codec(self.subwords) if self.subwords else None
        return TopicRules(self.language, self.tokenising.load(), self.w, self.min_weight, subwords)


def topics(
    out: Path,
    captions: Captions,
    present: Path,
    held_out: list[Path],
    stopwords: Path | None,
    rules: Rules,
    share: float | None,
) -> None:
    """Find the topics of the captions whose photo is present and in no dev or test set."""
    everything = [caption for caption in captions.read() if caption.image]
    photos = set(read_lines(present))
    barred = {photo_id(name) for path in held_out for name in read_image_names(path)}
    with_photo = [caption for caption in everything if caption.image in photos]
    usable = [caption for caption in with_photo if photo_id(caption.image) not in barred]
    summary = (
        f"{captions.path}: {len(usable):,} of {len(everything):,} captions are used; the photo of "
        f"{len(everything) - len(with_photo):,} is missing, and that of "
        f"{len(with_photo) - len(usable):,} is in a dev or test set"
    )
    if not usable:
        raise UserError(summary)
    log.info(summary)
    if share:
        order = np.random.default_rng(0).permutation(len(usable))
        usable = [usable[i] for i in sorted(order[: math.ceil(share * len(usable))])]
        log.info(f"a random {share:.0%} of those, {len(usable):,}, make the table")
    topics_of_captions(usable, captions.path, rules.load(), stopwords).save(out)


def lookup_table(
    out: Path, topics: Path, present: Path, rules: Rules, one_image_per_topic: bool
) -> None:
    images = list(read_lines(present))
    table = build_table(CaptionTopics.load(topics), images, rules.load(), one_image_per_topic)
    table.save(out)
    log.info(table.summary())


def retrieve(out: Path, source: Path, photos: Path, table: Path, settings: Retrieval) -> None:
    retriever = Retriever(LookupTable.load(table), settings)
    total = count_lines(source)
    done = with_images = 0
    with (
        filling(out / "images.npy", np.int32, (total, settings.m)) as stored,
        progress("sentences", total) as report,
    ):
        # `photos` is empty for a corpus with no image names.
        names = blocks(read_lines(photos), BLOCK)
        for block, own in zip_longest(blocks(read_lines(source), BLOCK), names, fillvalue=()):
            images = retriever.retrieve(block, own).images
            stored[done : done + len(block)] = images
            done += len(block)
            with_images += int((images >= 0).any(axis=1).sum())
            report(done)
    log.info(f"{with_images:,} of {total:,} sentences get at least one image")
