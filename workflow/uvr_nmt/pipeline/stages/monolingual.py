"""From each language's text to word vectors, a lexicon and first translations."""

import html
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from uvr_nmt.bilingual import ALIGNED_VECTORS, ALIGNMENT_REPORT, DICTIONARY
from uvr_nmt.corpora.captions import photo_id
from uvr_nmt.corpora.cleaning import held_out_hashes, repeats
from uvr_nmt.corpora.markup import read_sentences
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_TEXT, Cost, Output, Rule, Stage, Unkeyed
from uvr_nmt.pipeline.stages.corpus import BLOCK, LETTERS_SAMPLE
from uvr_nmt.pipeline.stages.text import count_tokens, encode_file
from uvr_nmt.settings import Alignment, Tokenising
from uvr_nmt.text.joiner import learn_letters
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.tokenise import learns_letters, tokeniser_for
from uvr_nmt.text.vocabulary import VOCABULARY, WordVocabulary
from uvr_nmt.util.atomic import replacing, write_lines
from uvr_nmt.util.process_pool import in_processes
from uvr_nmt.util.reading import blocks, count_lines, read_lines

if TYPE_CHECKING:
    from uvr_nmt.bilingual.lexicon import Language, Lexicon

FEWEST_SENTENCES, FEWEST_WORDS = 1000, 100
DEV_SENTENCES = 300  # for the round trip
WORDS_FOR_EACH_DIMENSION = 8  # with fewer, a rotation could fit any dictionary
RELIABLE_COUNT = 8  # occurrences, below which a word's own vector is mostly noise

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Half:
    """The paper's protocol: each language has a different half of a parallel corpus's photos."""

    text: ParallelText
    side: int
    seed: int
    more: list[Path]  # other sentences in this language, line for line with the corpus

    def read(self) -> tuple[list[str], list[str]]:
        """The sentences, and the photos that they are of."""
        pairs = list(self.text.pairs())
        groups = [photo_id(pair.photo) or f"line {n}" for n, pair in enumerate(pairs, 1)]
        shuffled = np.random.default_rng(self.seed).permutation(sorted(set(groups)))
        own = set(np.array_split(shuffled, 2)[self.side].tolist())
        columns = [[pair.targets[0] if self.side else pair.source for pair in pairs]]
        for path in self.more:
            columns.append(list(read_lines(path)))
            if len(columns[-1]) != len(pairs):
                raise UserError(f"{path}: has {len(columns[-1]):,} lines, not {len(pairs):,}")
        rows = [row for row, group in enumerate(groups) if group in own]
        return [column[row] for column in columns for row in rows], sorted(own)


@dataclass(frozen=True)
class MonolingualText:
    vocabulary: Path  # its folder
    tokens: Path
    train: Path  # ids, like `dev`
    dev: Path


Texts = tuple[MonolingualText, MonolingualText]


@dataclass(frozen=True)
class Monolingual(Stage):
    """Tokenise one language's text, and find its vocabulary."""

    rule = Rule("monolingual", Cost(disk_per_mb=2), all_cores=True, priority=CHECKS_TEXT)
    letters, vocabulary = Output("letters.txt"), Output(VOCABULARY)
    train_tokens, train = Output("train.txt"), Output("train.npy")
    dev_tokens, dev = Output("dev.txt"), Output("dev.npy")
    photos = Output("photos.txt", "undeclared")

    language: str
    text: list[Path] | Half
    tokenising: Tokenising
    max_words: int
    min_count: int
    vocabulary_size: int
    held_out: Unkeyed[list[ParallelText]]
    overlap: str | None  # a hash of what it drops for repeating those, if anything

    @property
    def result(self) -> MonolingualText:
        return MonolingualText(self.folder, self.train_tokens, self.train, self.dev)

    def run(self) -> None:
        name, lines = self._read()
        held_out, settings = held_out_hashes(self.held_out if self.overlap else ()), self.tokenising
        lines = (line for line in lines if not repeats(held_out, line))
        if learns_letters(settings, self.language):
            first = list(islice(lines, LETTERS_SAMPLE))
            settings, lines = replace(settings, letters=learn_letters(first)), chain(first, lines)
        write_lines(self.letters, settings.letters or "")
        work, whole = partial(tokenise_lines, self.language, settings), self.out / "all.txt"
        tokenised = chain.from_iterable(in_processes(work, blocks(lines, BLOCK)))
        write_lines(whole, (x for x in tokenised if x and x.count(" ") < self.max_words))
        total = count_lines(whole)
        dev = set(np.random.default_rng(0).permutation(total)[: min(DEV_SENTENCES, total // 20)])
        write_lines(self.train_tokens, (x for i, x in enumerate(read_lines(whole)) if i not in dev))
        write_lines(self.dev_tokens, (x for i, x in enumerate(read_lines(whole)) if i in dev))
        whole.unlink()
        counts = count_tokens(self.train_tokens)
        words = WordVocabulary.of_words(counts, self.min_count, self.vocabulary_size)
        summary = (
            f"{total:,} sentences and {len(words.counts):,} words that come {self.min_count}+ times"
        )
        if total < FEWEST_SENTENCES or len(words.counts) < FEWEST_WORDS:
            raise UserError(
                f"{name}: too little text, with {summary}. It takes at least {FEWEST_SENTENCES:,} "
                f"and {FEWEST_WORDS}, and ten times as many to work well."
            )
        write_sequences(self.train, encode_file(self.train_tokens, words))
        write_sequences(self.dev, encode_file(self.dev_tokens, words))
        words.save(self.out)
        log.info(f"{name}: {summary}")

    def _read(self) -> tuple[str, Iterator[str]]:
        """The text's name, for messages, and its lines."""
        if isinstance(self.text, Half):
            sentences, photos = self.text.read()
            write_lines(self.photos, photos)
            return f"the `{self.language}` half of {self.text.text}", iter(sentences)
        lines = chain.from_iterable(read_sentences(x, self.language) for x in self.text)
        return " and ".join(map(str, self.text)), lines


def tokenise_lines(language: str, settings: Tokenising, lines: list[str]) -> list[str]:
    return list(map(tokeniser_for(language, settings).tokenise, lines))


@dataclass(frozen=True)
class WordVectors(Stage):
    """Train one language's word vectors, or read them."""

    rule = Rule("word_vectors", Cost(3000, 2, 15, 2, disk_mb=30), priority=CHECKS_TEXT)
    vectors = Output("words.vec")

    texts: Texts  # the smaller of their vocabularies limits the width
    side: int
    given: Path | None
    width: int
    seed: int

    def run(self) -> None:
        from uvr_nmt.bilingual.vectors import read_vectors, train_vectors

        counts = [dict(WordVocabulary.load(text.vocabulary).counts) for text in self.texts]
        if self.given:
            wanted = {form for word in counts[self.side] for form in _spellings(word)}
            vectors = read_vectors(self.given, also=wanted)
        else:
            width = min(self.width, min(map(len, counts)) // WORDS_FOR_EACH_DIMENSION)
            vectors = train_vectors(
                self.texts[self.side].tokens, counts[self.side], width, self.seed
            )
        vectors.save(self.vectors)
        log.info("{:,} vectors of width {}".format(*vectors.matrix.shape))


@dataclass(frozen=True)
class Align(Stage):
    """Bring both languages' vectors into one space, and stop if that fails."""

    rule = Rule("align", Cost(4000, 2, 30, 0.1, disk_mb=30), all_cores=True, priority=CHECKS_TEXT)
    source, target = Output(ALIGNED_VECTORS[0]), Output(ALIGNED_VECTORS[1])
    induced, report = Output(DICTIONARY), Output(ALIGNMENT_REPORT)

    vectors: tuple[Path, Path]
    texts: Texts | None  # if the vectors were trained on them
    settings: Alignment
    seed: int

    def run(self) -> None:
        from uvr_nmt.bilingual import alignment
        from uvr_nmt.bilingual.vectors import read_vectors
        from uvr_nmt.util.devices import tune_memory

        tune_memory()
        settings = self.settings
        if self.texts:
            counts = (WordVocabulary.load(text.vocabulary).counts.values() for text in self.texts)
            reliable = min(sum(count >= RELIABLE_COUNT for count in each) for each in counts)
            words = min(settings.words, max(alignment.FEWEST_WORDS, reliable))
            settings = replace(settings, words=words)
        source, target = (read_vectors(path, limit=count_lines(path)) for path in self.vectors)
        aligned = alignment.align(source, target, settings, settings.dictionary, self.seed)
        if settings.test_dictionary:
            aligned.report.update(alignment.evaluate(aligned, settings.test_dictionary))
        log.info(", ".join(f"{name} {value}" for name, value in aligned.report.items()))
        aligned.check()
        aligned.save(self.out)


@dataclass(frozen=True)
class InduceLexicon(Stage):
    """Find each word's likely translations."""

    rule = Rule("lexicon", Cost(4000, 4, 15, 0.5), all_cores=True)
    lexicon, dictionary = Output("lexicon.npz"), Output(DICTIONARY)

    texts: Texts
    aligned: tuple[Path, Path]
    refined: bool

    def run(self) -> None:
        from uvr_nmt.bilingual.lexicon import nearest_words, refine

        a, b = map(_with_vectors, self.texts, self.aligned)
        *lexicons, x = (
            refine(a, b) if self.refined else (nearest_words(a, b), nearest_words(b, a), a.vectors)
        )
        arrays = {"vectors0": x, "vectors1": b.vectors}
        for side, each in enumerate(lexicons):
            arrays |= {f"candidates{side}": each.candidates, f"scores{side}": each.scores}
        with replacing(self.lexicon) as scratch:
            np.savez(scratch, **arrays)  # type: ignore[arg-type]
        best = zip(a.vocabulary.pieces, lexicons[0].candidates[:, 0], strict=True)
        pairs = (
            f"{word}\t{b.vocabulary.pieces[i]}" for word, i in best if word in a.vocabulary.counts
        )
        write_lines(self.dictionary, pairs)


@dataclass(frozen=True)
class Teach(Stage):
    """Translate each language's text, for the first iteration to learn from."""

    rule = Rule("teacher", Cost(4000, 20, 20, 3, disk_per_mb=1), all_cores=True)
    from_first, from_second = Output("from0.npy"), Output("from1.npy")
    links = Output("links.npz", "undeclared")

    texts: Texts
    lexicon: Path
    kind: Literal["statistical", "word-by-word"]
    seed: int

    def run(self) -> None:
        from scipy import sparse

        from uvr_nmt.bilingual.teacher import Teacher

        languages, lexicons = open_lexicon(self.texts, self.lexicon)
        teacher = (
            Teacher.learn(languages, lexicons, self.seed) if self.kind == "statistical" else None
        )
        if teacher:
            with replacing(self.links) as scratch:
                sparse.save_npz(scratch, teacher.links)
        for side, path in enumerate((self.from_first, self.from_second)):
            text = languages[side].text
            found = teacher.translate(side, text) if teacher else lexicons[side].word_by_word(text)
            write_sequences(path, [found])


def open_lexicon(texts: Texts, path: Path) -> tuple[list["Language"], list["Lexicon"]]:
    from uvr_nmt.bilingual.lexicon import Language, Lexicon

    arrays = np.load(path)
    languages = [
        Language(WordVocabulary.load(x.vocabulary), Sequences.open(x.train), arrays[f"vectors{i}"])
        for i, x in enumerate(texts)
    ]
    return languages, [Lexicon(arrays[f"candidates{i}"], arrays[f"scores{i}"]) for i in (0, 1)]


def _with_vectors(text: MonolingualText, path: Path) -> "Language":
    from uvr_nmt.bilingual.lexicon import Language
    from uvr_nmt.bilingual.vectors import read_vectors

    words, vectors = WordVocabulary.load(text.vocabulary), read_vectors(path, count_lines(path))
    known = {word: row for row, word in enumerate(vectors.words)}
    rows = np.array(
        [next((known[s] for s in _spellings(w) if s in known), -1) for w in words.pieces]
    )
    if np.count_nonzero(rows >= 0) < len(rows) / 4:
        raise UserError(
            f"{text.tokens}: most of its words have no vector. Are the vectors in its language?"
        )
    matrix = np.where(rows[:, None] >= 0, vectors.matrix[rows], 0).astype(np.float32)
    return Language(words, Sequences.open(text.train), matrix)


def _spellings(word: str) -> tuple[str, str, str]:
    """The forms under which someone else's vectors may have one of our tokens."""
    return word, html.unescape(word), html.unescape(word).lower()
