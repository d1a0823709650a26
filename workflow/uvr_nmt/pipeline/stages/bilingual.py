"""From each language's text to word vectors, a lexicon and first translations."""

import html
import logging
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from uvr_nmt.bilingual import ALIGNED_VECTORS, ALIGNMENT_REPORT, DICTIONARY
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_TEXT, Cost, Output, Rule, Stage, Unkeyed
from uvr_nmt.pipeline.stages.text import count_tokens, encode_file
from uvr_nmt.settings import Alignment
from uvr_nmt.text.segmenter import Segmenter
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec
from uvr_nmt.text.vocabulary import VOCABULARY, WordVocabulary, fill_unknown
from uvr_nmt.util.atomic import replacing, write_lines
from uvr_nmt.util.reading import count_lines, read_lines

if TYPE_CHECKING:
    from uvr_nmt.bilingual.lexicon import Language, Lexicon

FEWEST_WORDS = 100
LINKED_PAIRS = 20_000  # that are read from each file, at most
WORDS_FOR_EACH_DIMENSION = 8  # with fewer, a rotation could fit any dictionary
RELIABLE_COUNT = 8  # occurrences, below which a word's own vector is mostly noise

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordText:
    """One language's text as whole words."""

    language: str
    tokenising: TokeniserSpec
    vocabulary: Path  # its folder
    words: Path
    train: Path  # ids, like `dev`
    dev: Path

    def segmenter(self) -> Segmenter:
        return Segmenter(Tokeniser(self.language, self.tokenising.load()))


Texts = tuple[WordText, WordText]


@dataclass(frozen=True)
class FindWords(Stage):
    """Split one language's text into words, and number the frequent ones."""

    rule = Rule("words", Cost(disk_per_mb=2), priority=CHECKS_TEXT)
    vocabulary, words = Output(VOCABULARY), Output("train.txt")
    train, dev = Output("train.npy"), Output("dev.npy")

    name: Unkeyed[str]  # of the text, for messages
    language: str
    tokenising: TokeniserSpec
    tokens: tuple[Path, Path]  # for training, and for round trips
    min_count: int
    limit: int

    @property
    def result(self) -> WordText:
        files = self.folder, self.words, self.train, self.dev
        return WordText(self.language, self.tokenising, *files)

    def run(self) -> None:
        segmenter = Segmenter(Tokeniser(self.language, self.tokenising.load()))
        write_lines(self.words, map(segmenter.split, read_lines(self.tokens[0])))
        words = WordVocabulary.of_words(count_tokens(self.words), self.min_count, self.limit)
        summary = f"{len(words.counts):,} words that come {self.min_count}+ times"
        if len(words.counts) < FEWEST_WORDS:
            raise UserError(
                f"{self.name}: too little text, with {summary}. "
                f"It takes at least {FEWEST_WORDS} to align two languages."
            )
        write_sequences(self.train, encode_file(self.words, words))
        write_sequences(self.dev, [_encode(read_lines(self.tokens[1]), segmenter, words)])
        words.save(self.out)
        log.info(f"{self.name}: {summary}")


def _encode(lines: Iterable[str], segmenter: Segmenter, words: WordVocabulary) -> Sequences:
    return Sequences.of([words.encode(segmenter.split(line)) for line in lines])


@dataclass(frozen=True)
class LinkWords(Stage):
    """Find the words that translate each other in the pairs and the word list."""

    rule = Rule("link_words", Cost(4000))
    links, dictionary = Output("links.npz"), Output(DICTIONARY)

    texts: Texts
    pairs: list[tuple[Path, Path]]  # tokenised

    def run(self) -> None:
        from scipy import sparse

        from uvr_nmt.bilingual.word_alignment import count_links, mutual_best

        a, b = (WordVocabulary.load(text.vocabulary) for text in self.texts)

        def read(side: int, words: WordVocabulary) -> Sequences:
            lines = (islice(read_lines(files[side]), LINKED_PAIRS) for files in self.pairs)
            return _encode(chain(*lines), self.texts[side].segmenter(), words)

        links = count_links(read(0, a), read(1, b), (len(a), len(b)))
        with replacing(self.links) as scratch:
            sparse.save_npz(scratch, links)
        best = mutual_best(links).tolist()
        write_lines(self.dictionary, (f"{a.pieces[i]}\t{b.pieces[j]}" for i, j in best))
        log.info(f"{len(best):,} frequent words have a translation")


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
                self.texts[self.side].words, counts[self.side], width, self.seed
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
    known: Path | None = None  # a dictionary from the corpus, for where the user gives none
    must_succeed: bool = True  # it need not if sentence pairs connect the languages too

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
        is_enough = self.known and count_lines(self.known) >= 2 * alignment.FEWEST_SEEDS
        dictionary = settings.dictionary or (self.known if is_enough else None)
        aligned = alignment.align(source, target, settings, dictionary, self.seed)
        if settings.test_dictionary:
            aligned.report.update(alignment.evaluate(aligned, settings.test_dictionary))
        log.info(", ".join(f"{name} {value}" for name, value in aligned.report.items()))
        if self.must_succeed:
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
    links: Path | None = None  # between words that are known to translate each other

    def run(self) -> None:
        from scipy import sparse

        from uvr_nmt.bilingual.lexicon import nearest_words, refine

        a, b = map(_with_vectors, self.texts, self.aligned)
        known = sparse.load_npz(self.links) if self.links else None
        *lexicons, x = (
            refine(a, b, known)
            if self.refined
            else (nearest_words(a, b), nearest_words(b, a), a.vectors)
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
    first_as_tokens, second_as_tokens = Output("from0.txt"), Output("from1.txt")
    links = Output("links.npz", "undeclared")

    texts: Texts
    lexicon: Path
    kind: Literal["statistical", "word-by-word"]
    seed: int
    known_links: Path | None = None

    def run(self) -> None:
        from scipy import sparse

        from uvr_nmt.bilingual.teacher import Teacher

        languages, lexicons = open_lexicon(self.texts, self.lexicon)
        known = sparse.load_npz(self.known_links) if self.known_links else None
        teacher = None
        if self.kind == "statistical":
            teacher = Teacher.learn(languages, lexicons, self.seed, known)
            with replacing(self.links) as scratch:
                sparse.save_npz(scratch, teacher.links)
        for side, path in enumerate((self.from_first, self.from_second)):
            text = languages[side].text
            found = teacher.translate(side, text) if teacher else lexicons[side].word_by_word(text)
            write_sequences(path, [found])
            # A model with subwords would learn from copied words to respell and not to translate.
            shared = count_tokens(self.texts[1 - side].words)
            lines = as_tokens(found, read_lines(self.texts[side].words), self.texts, side, shared)
            write_lines((self.first_as_tokens, self.second_as_tokens)[side], lines)


def as_tokens(
    found: Sequences,
    sources: Iterable[str],
    texts: Texts,
    side: int,
    copied: Container[str] | None = None,
) -> Iterator[str]:
    """Translations of one side's words as tokenised text.

    Unknown words are carried over: all of them, or only those in `copied` and those with digits.
    """
    source, target = (WordVocabulary.load(texts[i].vocabulary) for i in (side, 1 - side))
    join = texts[1 - side].segmenter().join
    for (start, stop), line in zip(pairwise(found.offsets), sources, strict=True):
        words, unknown = target.decode(found.ids[start:stop].tolist()), source.unknown(line)
        tokens = fill_unknown(words, line, unknown).split()
        if copied is not None:
            tokens = [x for x in tokens if x in copied or any(map(str.isdigit, x))]
        yield join(" ".join(tokens))


def open_lexicon(texts: Texts, path: Path) -> tuple[list["Language"], list["Lexicon"]]:
    from uvr_nmt.bilingual.lexicon import Language, Lexicon

    arrays = np.load(path)
    languages = [
        Language(WordVocabulary.load(x.vocabulary), Sequences.open(x.train), arrays[f"vectors{i}"])
        for i, x in enumerate(texts)
    ]
    return languages, [Lexicon(arrays[f"candidates{i}"], arrays[f"scores{i}"]) for i in (0, 1)]


def _with_vectors(text: WordText, path: Path) -> "Language":
    from uvr_nmt.bilingual.lexicon import Language
    from uvr_nmt.bilingual.vectors import read_vectors

    words, vectors = WordVocabulary.load(text.vocabulary), read_vectors(path, count_lines(path))
    known = {word: row for row, word in enumerate(vectors.words)}
    rows = np.array(
        [next((known[s] for s in _spellings(w) if s in known), -1) for w in words.pieces]
    )
    if np.count_nonzero(rows >= 0) < len(rows) / 4:
        raise UserError(
            f"{text.words}: most of its words have no vector. Are the vectors in its language?"
        )
    matrix = np.where(rows[:, None] >= 0, vectors.matrix[rows], 0).astype(np.float32)
    return Language(words, Sequences.open(text.train), matrix)


def _spellings(word: str) -> tuple[str, str, str]:
    """The forms under which someone else's vectors may have one of our tokens."""
    return word, html.unescape(word), html.unescape(word).lower()
