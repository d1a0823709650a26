"""Topics of captions, the lookup table, and each sentence's images."""

import json
import logging
import math
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uvr_nmt.corpora.captions import Captions, photo_id, read_image_names
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_TEXT, Cost, Output, Rule, Stage, expected_size, files_in
from uvr_nmt.settings import Retrieval
from uvr_nmt.text.tokenise import TokeniserSpec
from uvr_nmt.text.vocabularies import load_vocabulary
from uvr_nmt.util.atomic import filling, write_json, write_lines
from uvr_nmt.util.progress import progress
from uvr_nmt.util.reading import blocks, count_lines, read_lines
from uvr_nmt.vision import CAPTION_TOPICS, TABLE, TABLE_MANIFEST

if TYPE_CHECKING:
    from uvr_nmt.vision.table import TopicRules

BLOCK = 16_384  # sentences
PAIR_MB = 250e-6  # of tokenised text, for estimates

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopicSpec:
    """The rules for finding topics, some of which lie in earlier jobs' files."""

    language: str
    tokenising: TokeniserSpec
    w: int
    min_weight: float | None
    subwords: Path | None

    def load(self) -> "TopicRules":
        from uvr_nmt.vision.table import TopicRules

        subwords = load_vocabulary(self.subwords) if self.subwords else None
        return TopicRules(self.language, self.tokenising.load(), self.w, self.min_weight, subwords)


@dataclass(frozen=True)
class JoinCaptions(Stage):
    """Put several collections together. A repeated name gets `@N`, for its collection's number."""

    rule = Rule("join_captions", Cost(2000, 20), priority=CHECKS_TEXT)
    captions, names = Output("captions.jsonl"), Output("images.txt")

    collections: list[Captions]
    present: list[Path]

    def run(self) -> None:
        images: dict[str, None] = {}
        records = []
        for i, (collection, listed) in enumerate(zip(self.collections, self.present, strict=True)):
            names = {x: f"{x}@{i + 1}" if x in images else x for x in read_lines(listed)}
            images |= dict.fromkeys(names.values())
            kept = (caption for caption in collection.read() if caption.image in names)
            records += [{"image": names[x.image], "caption": x.text} for x in kept]
        write_lines(self.names, images)
        write_lines(self.captions, map(json.dumps, records))
        log.info(f"{len(records):,} captions of {len(images):,} photos")


@dataclass(frozen=True)
class FindTopics(Stage):
    """Find the TF-IDF topics of the captions whose photo is present and in no dev or test set."""

    rule = Rule("topics", Cost(2000, 60, 10, 0.1), priority=CHECKS_TEXT, cached=True)
    topics = Output(CAPTION_TOPICS)

    captions: Captions
    present: Path
    held_out: list[Path]
    stopwords: Path | None
    spec: TopicSpec
    share: float | None

    def run(self) -> None:
        from uvr_nmt.vision.indexing import topics_of_captions

        everything = [caption for caption in self.captions.read() if caption.image]
        photos, path = set(read_lines(self.present)), self.captions.path
        excluded = {photo_id(name) for each in self.held_out for name in read_image_names(each)}
        with_photo = [caption for caption in everything if caption.image in photos]
        usable = [caption for caption in with_photo if photo_id(caption.image) not in excluded]
        summary = (
            f"{path}: {len(usable):,} of {len(everything):,} captions are used; the photo of "
            f"{len(everything) - len(with_photo):,} is missing, and that of "
            f"{len(with_photo) - len(usable):,} is in a dev or test set"
        )
        if not usable:
            raise UserError(summary)
        log.info(summary)
        if self.share:
            order = np.random.default_rng(0).permutation(len(usable))
            usable = [usable[i] for i in sorted(order[: math.ceil(self.share * len(usable))])]
            log.info(f"a random {self.share:.0%} of those, {len(usable):,}, make the table")
        topics_of_captions(usable, path, self.spec.load(), self.stopwords).save(self.out)


@dataclass(frozen=True)
class BuildTable(Stage):
    """Map each topic to its images."""

    rule = Rule("lookup_table", Cost(2000, 100, 10, 0.1), priority=CHECKS_TEXT, cached=True)
    manifest, table = Output(TABLE_MANIFEST), Output(TABLE)

    topics: Path
    present: Path
    spec: TopicSpec
    one_image_per_topic: bool

    def run(self) -> None:
        from uvr_nmt.vision.indexing import CaptionTopics, build_table

        topics, images = CaptionTopics.load(self.topics), list(read_lines(self.present))
        table = build_table(topics, images, self.spec.load(), self.one_image_per_topic)
        table.save(self.out)
        log.info(table.summary())


@dataclass(frozen=True)
class ImageIds(Stage):
    images = Output("images.npy")  # int32: each sentence's rows of the features, padded with -1


@dataclass(frozen=True)
class Retrieve(ImageIds):
    """Rank images for every sentence of one split."""

    rule = Rule("retrieve", cached=True)

    source: Path
    photos: Path
    table: Path
    settings: Retrieval

    def run(self) -> None:
        from uvr_nmt.vision.retrieval import Retriever
        from uvr_nmt.vision.table import LookupTable

        retriever = Retriever(LookupTable.load(self.table), self.settings)
        total, done, with_images = count_lines(self.source), 0, 0
        sentences, names = (blocks(read_lines(x), BLOCK) for x in (self.source, self.photos))
        with (
            filling(self.images, np.int32, (total, self.settings.m)) as stored,
            progress("sentences", total) as report,
        ):
            for block, own in zip_longest(sentences, names, fillvalue=()):
                images = stored[done : done + len(block)] = retriever.retrieve(block, own).images
                with_images += int((images >= 0).any(axis=1).sum())
                report(done := done + len(block))
        log.info(f"{with_images:,} of {total:,} sentences get at least one image")

    def estimate_output(self) -> float:
        return expected_size(list(files_in(self.source))) / PAIR_MB * self.settings.m * 4e-6


@dataclass(frozen=True)
class OwnPhotos(ImageIds):
    """Find each sentence's own photo among the features."""

    rule = Rule("own_photos", local=True)

    photos: Path
    present: Path

    def run(self) -> None:
        rows = {name: row for row, name in enumerate(read_lines(self.present))}
        ids = np.array([rows.get(name, -1) for name in read_lines(self.photos)], np.int32)
        with filling(self.images, np.int32, (len(ids), 1)) as stored:
            stored[:, 0] = ids
        log.info(f"{np.count_nonzero(ids >= 0):,} of {len(ids):,} sentences have a photo")


@dataclass(frozen=True)
class NewTopics(Stage):
    """Find the test sentences with a topic that the table knows and no training source has."""

    rule = Rule("new_topics")
    rows = Output("rows.json")

    test: Path
    train: Path
    table: Path

    def run(self) -> None:
        from uvr_nmt.vision.table import LookupTable

        table = LookupTable.load(self.table)

        def topics(lines: list[str]) -> list[set[int]]:
            return [table.tfidf.known(line) for line in table.rules.units(lines)]

        seen: set[int] = set()
        for block in blocks(read_lines(self.train), BLOCK):
            seen.update(*topics(block))
        found = topics(list(read_lines(self.test)))
        write_json(self.rows, rows := [row for row, own in enumerate(found) if own - seen])
        log.info(f"{len(rows):,} of {len(found):,} sentences have a new topic")
