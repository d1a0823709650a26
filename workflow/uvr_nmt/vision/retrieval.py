"""Each sentence's m images, for many sentences at once.

Images rank by how many of the sentence's topics they carry, then by the sum of those topics'
weights, then by their place in the collection.

A common topic has thousands of images, and nearly all of them share nothing else with the
sentence. So the search never walks a topic's whole list. Images with two or more of the topics
come from an index of topic pairs, whose lists are short. Images with just one can only win by
coming early, so the head of each topic's list is enough.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from uvr_nmt.corpora.captions import photo_id
from uvr_nmt.settings import Retrieval
from uvr_nmt.vision.table import LookupTable, caption_hash, incidence
from uvr_nmt.vision.topics import SentenceTopics

BLOCK = 2048  # sentences ranked at once

# An image with k ≥ 2 shared topics of total weight s is in k(k − 1)/2 pairs, and so scores
# PAIR·k(k − 1)/2 + (k − 1)·s. One with a single topic scores SINGLE + s. Both dwarf any s.
PAIR, SINGLE = 1 << 52, 1 << 50


class Retrieved(NamedTuple):
    topics: np.ndarray  # [sentences, w] places in the table's topics, padded with -1
    images: np.ndarray  # [sentences, m] places in the table's images, padded with -1


class RetrievalResult(NamedTuple):
    topics: list[str]
    images: list[str]  # best first


class Retriever:
    def __init__(self, table: LookupTable, settings: Retrieval) -> None:
        self.table = table
        self.settings = settings
        self._pairs, self._pair_postings = _index_pairs(table.postings)
        self._by_caption = defaultdict(list)
        for image, hashes in enumerate(table.caption_hashes):
            for hash_ in hashes:
                self._by_caption[hash_].append(image)

    @classmethod
    def load(cls, folder: str | PathLike[str], m: int = Retrieval.m) -> Self:
        """Open an index, or a `vr` model's folder."""
        return cls(LookupTable.load(folder), Retrieval(m=m))

    def find(self, sentences: Sequence[str]) -> list[RetrievalResult]:
        """Each raw sentence's topics and the names of its images."""
        found = self.retrieve(self.table.rules.tokenise(sentences))
        words, names = self.table.tfidf.words, self.table.images
        return [
            RetrievalResult(
                [words[i] for i in topics if i >= 0], [names[i] for i in images if i >= 0]
            )
            for topics, images in zip(found.topics.tolist(), found.images.tolist(), strict=True)
        ]

    def retrieve(self, sentences: Sequence[str], photos: Sequence[str] = ()) -> Retrieved:
        """Topics and images of tokenised sentences. `photos` names each one's own, if known."""
        rules = self.table.rules
        topics = np.empty((len(sentences), rules.w), np.int32)
        images = np.empty((len(sentences), self.settings.m), np.int32)
        for start in range(0, len(sentences), BLOCK):
            block = slice(start, start + BLOCK)
            top = self.table.tfidf.top(rules.units(sentences[block]), rules.w, rules.min_weight)
            topics[block] = top.ids
            if self.settings.random_mapping:
                images[block] = self._random(sentences[block])
            else:
                images[block] = self._rank(
                    top, self._excluded_images(sentences[block], photos[block])
                )
        return Retrieved(topics, images)

    def _rank(self, top: SentenceTopics, barred: csr_array) -> np.ndarray:
        ids, weights = top
        postings, m = self.table.postings, self.settings.m
        a, b = np.triu_indices(ids.shape[1], 1)
        keys = _pair_keys(ids[:, a], ids[:, b], postings.shape[0])  # negative at padding
        slots = np.searchsorted(self._pairs, keys)
        is_pair = self._pairs[slots] == keys
        by_pairs = _query(is_pair, slots, PAIR + weights[:, a] + weights[:, b], self._pair_postings)

        heads = _heads(postings, m + int(np.diff(barred.indptr).max()))
        scores = by_pairs.maximum(_query(ids >= 0, ids, SINGLE + weights, heads))
        return _best_columns(scores - scores.multiply(barred) if barred.nnz else scores, m)

    def _excluded_images(self, sentences: Sequence[str], photos: Sequence[str]) -> csr_array:
        """A sentence's own photos: the one named for it, and any that it is the caption of."""
        places = []
        if not self.settings.own_photo:
            for row, sentence in enumerate(sentences):
                places += [(row, i) for i in self._by_caption.get(caption_hash(sentence), ())]
            for row, photo in enumerate(photos):
                places += [(row, i) for i in self._by_photo.get(photo_id(photo), ())]
        rows, columns = np.array(places, np.int64).reshape(-1, 2).T
        return incidence(rows, columns, (len(sentences), len(self.table.images)))

    def _random(self, sentences: Sequence[str]) -> list[np.ndarray]:
        """Draw random images, seeded by the sentence so that it always gets the same ones."""
        usable = np.unique(self.table.postings.indices)
        generators = (np.random.default_rng(abs(caption_hash(s))) for s in sentences)
        return [usable[random.integers(len(usable), size=self.settings.m)] for random in generators]

    @cached_property
    def _by_photo(self) -> dict[str, list[int]]:
        images = defaultdict(list)
        for image, name in enumerate(self.table.images):
            images[photo_id(name)].append(image)
        return images


def _pair_keys(a: np.ndarray, b: np.ndarray, topics: int) -> np.ndarray:
    return np.minimum(a, b).astype(np.int64) * topics + np.maximum(a, b)


def _index_pairs(postings: csr_array) -> tuple[np.ndarray, csr_array]:
    """The sorted keys of the topic pairs that share an image, and [pairs, images] postings."""
    topics, images = postings.shape
    by_image = postings.T.tocsr()
    counts = np.diff(by_image.indptr)
    # The last key is beyond all others, so that a search always lands on some key.
    keys, owners = [np.array([topics * topics])], []
    for count in np.unique(counts).tolist():
        group = np.flatnonzero(counts == count)
        own = by_image.indices[by_image.indptr[group, None] + np.arange(count)]
        a, b = np.triu_indices(count, 1)
        keys.append(_pair_keys(own[:, a], own[:, b], topics).ravel())
        owners.append(np.repeat(group, len(a)))
    pairs, rows = np.unique(np.concatenate(keys), return_inverse=True)
    return pairs, incidence(rows[1:], np.concatenate(owners), (len(pairs), images))


def _query(
    used: np.ndarray, lists: np.ndarray, values: np.ndarray, postings: csr_array
) -> csr_array:
    """[sentences, images]: for each image, the sum of the values of the used lists that hold it."""
    starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
    shape = (len(used), postings.shape[0])
    return csr_array((values[used], lists[used], starts), shape=shape) @ postings


def _heads(postings: csr_array, depth: int) -> csr_array:
    """The first `depth` images of each topic."""
    lengths = np.minimum(np.diff(postings.indptr), depth)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    places = np.arange(starts[-1]) + np.repeat(postings.indptr[:-1] - starts[:-1], lengths)
    return csr_array((postings.data[places], postings.indices[places], starts), postings.shape)


def _best_columns(scores: csr_array, m: int) -> np.ndarray:
    """Each row's m highest positive entries, the earlier column first on a tie."""
    best = np.full((scores.shape[0], m), -1, np.int32)
    lengths = np.diff(scores.indptr)
    rows = np.flatnonzero(lengths)
    starts, values, columns = scores.indptr[rows], scores.data, scores.indices
    for rank in range(m if len(rows) else 0):
        highest = np.maximum.reduceat(values, starts)
        tied = values == np.repeat(highest, lengths[rows])
        first = np.minimum.reduceat(np.where(tied, columns, scores.shape[1]), starts)
        best[rows, rank] = np.where(highest > 0, first, -1)
        values[columns == np.repeat(first, lengths[rows])] = 0
    return best
