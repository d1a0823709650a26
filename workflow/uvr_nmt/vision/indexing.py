"""From captions to their topics, and from those to a lookup table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow.parquet as pq

from uvr_nmt.corpora.captions import Caption
from uvr_nmt.corpora.language import check_language, stopwords_for
from uvr_nmt.errors import UserError
from uvr_nmt.vision import CAPTION_TOPICS
from uvr_nmt.vision.table import LookupTable, TopicRules, caption_hash, incidence, write_parquet
from uvr_nmt.vision.topics import TfIdf

WORDS = "words.parquet"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CaptionTopics:
    """For each caption, its image, hash and topics; and each word's document frequency."""

    images: Sequence[str]
    hashes: Sequence[int]
    topics: Sequence[Sequence[str]]
    df: dict[str, int]

    def save(self, folder: Path) -> None:
        write_parquet(
            folder / CAPTION_TOPICS, image=self.images, hash=self.hashes, topics=self.topics
        )
        write_parquet(folder / WORDS, word=list(self.df), df=list(self.df.values()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        captions, words = (
            pq.read_table(folder / name).to_pydict() for name in (CAPTION_TOPICS, WORDS)
        )
        df = dict(zip(words["word"], words["df"], strict=True))
        return cls(captions["image"], captions["hash"], captions["topics"], df)


def topics_of_captions(
    captions: Sequence[Caption], path: Path, rules: TopicRules, stopwords: Path | None
) -> CaptionTopics:
    """The topics of raw captions, which came from `path`."""
    captions = [caption for caption in captions if caption.image]
    tokens = rules.tokenise([caption.text for caption in captions])
    check_language(tokens, rules.language, path)
    stop = stopwords_for(rules.language, stopwords)
    if not stop:
        log.warning(f"no stop-words are known for `{rules.language}`, so any word can be a topic")
    found = find_topics([caption.image for caption in captions], tokens, rules, stop)
    if not any(found.topics):
        raise UserError(
            f"{path}: no caption has a topic. All its words are stop-words or too light."
        )
    return found


def find_topics(
    images: Sequence[str], captions: Sequence[str], rules: TopicRules, stopwords: frozenset[str]
) -> CaptionTopics:
    """The topics of tokenised captions, where `images` names each one's photo."""
    units = rules.units(captions)
    tfidf = TfIdf.fit(units, stopwords)
    top = tfidf.top(units, rules.w, rules.min_weight)
    return CaptionTopics(
        images,
        list(map(caption_hash, captions)),
        [[tfidf.words[id_] for id_ in ids if id_ >= 0] for ids in top.ids.tolist()],
        dict(zip(tfidf.words, tfidf.df.tolist(), strict=True)),
    )


def build_table(
    captions: CaptionTopics, images: list[str], rules: TopicRules, one_image_per_topic: bool = False
) -> LookupTable:
    """`images` is the whole collection in order. An image with no caption is never retrieved."""
    topics = sorted({topic for topics in captions.topics for topic in topics})
    topic_ids = {topic: id_ for id_, topic in enumerate(topics)}
    image_ids = {image: id_ for id_, image in enumerate(images)}
    rows = np.array([topic_ids[topic] for topics in captions.topics for topic in topics], np.int64)
    columns = np.repeat([image_ids[i] for i in captions.images], list(map(len, captions.topics)))
    postings = incidence(rows, columns, (len(topics), len(images)))
    if one_image_per_topic:
        chosen = np.random.default_rng(0).integers(postings.indptr[:-1], postings.indptr[1:])
        postings = incidence(np.arange(len(topics)), postings.indices[chosen], postings.shape)

    hashes: list[list[int]] = [[] for _ in images]
    for image, hash_ in zip(captions.images, captions.hashes, strict=True):
        hashes[image_ids[image]].append(hash_)
    df = np.array([captions.df[topic] for topic in topics], np.int64)
    return LookupTable(rules, TfIdf(topics, df, len(captions.images)), images, postings, hashes)
