"""From tokens to subwords and their ids."""

import logging
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from uvr_nmt.evaluation.masking import Kind, mask_words
from uvr_nmt.pipeline.stage import Cost, Output, Rule, Stage
from uvr_nmt.settings import Bpe
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.sentence_pieces import SAMPLE, SentencePieceVocabulary
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.vocabularies import load_vocabulary
from uvr_nmt.text.vocabulary import VOCABULARY, Vocabulary
from uvr_nmt.training.sizing import merges_for
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.progress import progress
from uvr_nmt.util.reading import BLOCK, blocks, count_lines, read_lines

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LearnSubwords(Stage):
    """Learn joint subwords and their vocabulary, or extend those of another model."""

    rule = Rule("bpe", Cost(3000, 2, 15, 0.01), cached=True)
    vocabulary = Output(VOCABULARY)

    texts: list[Path]
    settings: Bpe
    tagged: list[str] = field(default_factory=list)  # the languages that get a tag
    base: Path | None = None  # the vocabulary to extend

    def run(self) -> None:
        learned: Vocabulary
        words = count_tokens(*self.texts)
        merges = self.settings.merges or merges_for(sum(len(x) * n for x, n in words.items()))
        log.info(f"learning {merges:,} merges from {len(words):,} distinct words")
        if self.settings.tool == "sentencepiece":
            stride = -(-sum(map(count_lines, self.texts)) // SAMPLE)
            sample = [x for path in self.texts for x in islice(read_lines(path), 0, None, stride)]
            model = SentencePieceVocabulary.load(self.base) if self.base else None
            alphabet = set(chain(*sample))
            learned = SentencePieceVocabulary.learn(sample, alphabet, merges, self.tagged, model)
        else:
            codes = BpeVocabulary.load(self.base) if self.base else None
            learned = BpeVocabulary.learn(words, merges, self.tagged, codes)
        learned.save(self.out)
        log.info(f"{self.settings.tool} gives a vocabulary of {len(learned):,}")


@dataclass(frozen=True)
class Binarise(Stage):
    """Turn one split into token ids."""

    rule = Rule("binarise", Cost(disk_per_mb=0.9))
    source, source_offsets = Output("source.npy"), Output("source.offsets.npy")
    target, target_offsets = Output("target.npy"), Output("target.offsets.npy")

    texts: tuple[Path, Path]
    vocabularies: tuple[Path, Path]

    def run(self) -> None:
        loaded = {folder: load_vocabulary(folder) for folder in set(self.vocabularies)}
        for side, path in enumerate((self.source, self.target)):
            write_sequences(path, encode_file(self.texts[side], loaded[self.vocabularies[side]]))
            written = Sequences.open(path)
            log.info(f"{path.stem}: {len(written.ids):,} subwords in {len(written):,} sentences")


@dataclass(frozen=True)
class BinariseText(Stage):
    """Turn one language's text into token ids, with any translation of it by the teacher."""

    rule = Rule("binarise_text", Cost(disk_per_mb=0.9))
    train, dev = Output("train.npy"), Output("dev.npy")
    translation = Output("teacher.npy", "undeclared")

    tokens: tuple[Path, Path]  # for training, and for round trips
    vocabulary: Path
    teacher: Path | None

    def run(self) -> None:
        vocabulary, outputs = (
            load_vocabulary(self.vocabulary),
            (self.train, self.dev, self.translation),
        )
        for text, path in zip((*self.tokens, self.teacher), outputs, strict=True):
            if text:
                write_sequences(path, encode_file(text, vocabulary))


@dataclass(frozen=True)
class Mask(Stage):
    """Hide the colour words or nouns of some sources, for a probe."""

    rule = Rule("mask", Cost(2000, 0.1, 10, 0.05, disk_per_mb=0.5))
    masked = Output("masked.txt")

    text: Path
    kinds: list[Kind]  # each line has one of these masked, chosen at random

    def run(self) -> None:
        choose = random.Random(0).choice
        write_lines(self.masked, (mask_words(x, choose(self.kinds)) for x in read_lines(self.text)))
        changed = [a != b for a, b in zip(*map(read_lines, (self.text, self.masked)), strict=True)]
        log.info(f"{sum(changed):,} of {len(changed):,} sentences have a masked word")


def count_tokens(*paths: Path) -> Counter[str]:
    words: Counter[str] = Counter()
    for path in paths:
        for block in blocks(read_lines(path), BLOCK):
            words.update(" ".join(block).split())
    return words


def encode_file(path: Path, vocabulary: Vocabulary) -> Iterator[Sequences]:
    with progress(path.name, count_lines(path)) as report:
        for number, block in enumerate(blocks(read_lines(path), BLOCK)):
            yield Sequences.of([vocabulary.encode(line) for line in block])
            report(number * BLOCK + len(block))
