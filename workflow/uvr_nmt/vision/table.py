"""The topic-image lookup table (Zhang et al., 2020, Algorithm 1), and its files."""

import hashlib
import html
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from uvr_nmt.settings import Tokenising
from uvr_nmt.text.languages import is_unspaced, lower
from uvr_nmt.text.tokenise import resolve_auto, tokeniser_for
from uvr_nmt.text.vocabularies import load_vocabulary
from uvr_nmt.text.vocabulary import Vocabulary
from uvr_nmt.util.atomic import replacing, write_json
from uvr_nmt.util.reading import read_versioned
from uvr_nmt.vision import TABLE, TABLE_MANIFEST
from uvr_nmt.vision.topics import TfIdf, character_pairs

FORMAT = 2
TOPICS, IMAGES = "lookup_topics.parquet", "lookup_images.parquet"
MOSES_ESCAPE = re.compile("&(?:amp|apos|quot|lt|gt|#124|#91|#93);")


@dataclass(frozen=True)
class TopicRules:
    """How the captions were read, and so how a sentence must be."""

    language: str
    tokenising: Tokenising
    w: int
    min_weight: float | None
    subwords: Vocabulary | None = None  # if a topic is a subword

    def tokenise(self, lines: Sequence[str]) -> list[str]:
        """Lines may be raw, or already tokenised by Moses, whose escapes must not become topics."""
        tokeniser = tokeniser_for(self.language, self.tokenising)
        raw = (MOSES_ESCAPE.sub(lambda match: html.unescape(match[0]), line) for line in lines)
        return list(map(tokeniser.tokenise, raw))

    def units(self, sentences: Sequence[str]) -> Sequence[str]:
        if self.subwords:
            return list(map(self.subwords.segment, sentences))
        sentences = [lower(sentence, self.language) for sentence in sentences]
        return list(map(character_pairs, sentences)) if is_unspaced(self.language) else sentences


@dataclass(frozen=True)
class LookupTable:
    rules: TopicRules
    tfidf: TfIdf  # its words are the topics
    images: list[str]  # in the collection's order, which is also that of the features
    postings: csr_array  # [topics, images], 1 where a caption of the image has the topic
    caption_hashes: list[list[int]]  # of each image's captions, to know a sentence's own photo

    def images_of(self, topic: str) -> list[str]:
        """The names of a topic's images, in the collection's order."""
        if topic not in self.tfidf.ids:
            return []
        return [self.images[i] for i in self.postings[[self.tfidf.ids[topic]]].indices]

    def summary(self) -> str:
        topics, images = self.postings.shape
        return f"{topics:,} topics point to {images:,} images, in {self.postings.nnz:,} rows"

    def save(self, folder: Path) -> None:
        topics, images = pa.array(self.tfidf.words, pa.string()), pa.array(self.images, pa.string())
        rows, columns = self.postings.nonzero()
        hashes = pa.array(self.caption_hashes, pa.list_(pa.int64()))
        write_parquet(folder / TABLE, topic=topics.take(rows), image=images.take(columns))
        write_parquet(folder / TOPICS, topic=topics, df=self.tfidf.df)
        write_parquet(folder / IMAGES, image=images, caption_hashes=hashes)
        if self.rules.subwords:
            self.rules.subwords.save(folder / "subwords")
        manifest = {
            "format": FORMAT,
            "captions": self.tfidf.captions,
            "language": self.rules.language,
            "tokenising": asdict(resolve_auto(self.rules.tokenising)),
            "unit": "subword" if self.rules.subwords else "word",
            "w": self.rules.w,
            "min_weight": self.rules.min_weight,
        }
        write_json(folder / TABLE_MANIFEST, manifest)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open an index, or a `vr` model's folder."""
        folder = Path(folder)
        with read_versioned(folder / TABLE_MANIFEST, FORMAT, "lookup table") as manifest:
            rules = TopicRules(
                manifest["language"],
                Tokenising(**manifest["tokenising"]),
                manifest["w"],
                manifest["min_weight"],
                load_vocabulary(folder / "subwords") if manifest["unit"] == "subword" else None,
            )
            table, topics, images = (
                pq.ParquetFile(folder / name).read() for name in (TABLE, TOPICS, IMAGES)
            )
            rows = pc.index_in(table["topic"], topics["topic"]).to_numpy()
            columns = pc.index_in(table["image"], images["image"]).to_numpy()
            return cls(
                rules,
                TfIdf(topics["topic"].to_pylist(), topics["df"].to_numpy(), manifest["captions"]),
                images["image"].to_pylist(),
                incidence(rows, columns, (len(topics), len(images))),
                images["caption_hashes"].to_pylist(),
            )


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A matrix with a 1 at each of those places, however often it is named."""
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape).astype(np.int64)


def caption_hash(tokens: str) -> int:
    """A table stores this hash in place of a caption, whose text may not be free to share."""
    digest = hashlib.blake2b(tokens.lower().encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def write_parquet(path: Path, **columns: object) -> None:
    with replacing(path) as scratch:
        pq.write_table(pa.table(columns), scratch)
