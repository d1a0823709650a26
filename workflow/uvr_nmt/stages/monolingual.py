"""One language's text, vocabulary and word vectors."""

import html
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import write_lines
from uvr_nmt.corpora.captions import photo_id
from uvr_nmt.corpora.markup import read_sentences
from uvr_nmt.corpora.overlap import held_out_hashes, repeats
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.parallel import in_processes
from uvr_nmt.reading import blocks, count_lines, read_lines
from uvr_nmt.settings import Tokenising
from uvr_nmt.stages.text import BLOCK, LETTERS_SAMPLE, count_tokens, encode_file
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.joiner import learn_letters
from uvr_nmt.text.sequences import write_sequences
from uvr_nmt.text.tokenise import learns_letters, tokeniser_for
from uvr_nmt.unsupervised.vectors import read_vectors, train_vectors

FEWEST_SENTENCES, FEWEST_WORDS = 1000, 100
HELD_OUT = 300  # sentences, for the round trip
WORDS_FOR_EACH_DIMENSION = 8  # with fewer, a rotation could fit any dictionary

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


def monolingual(
    out: Path,
    language: str,
    files: list[Path],
    half: Half | None,
    tokenising: Tokenising,
    max_words: int,
    min_count: int,
    vocabulary: int,
    held_out: list[ParallelText],
    overlap: str | None,
) -> None:
    """If there is any `overlap`, the lines that repeat a `held_out` sentence are dropped."""
    lines: Iterator[str] = chain.from_iterable(read_sentences(x, language) for x in files)
    name = " and ".join(map(str, files))
    if half:
        sentences, photos = half.read()
        write_lines(out / "photos.txt", photos)
        lines, name = iter(sentences), f"the `{language}` half of {half.text}"
    barred = held_out_hashes(held_out if overlap else ())
    lines = (line for line in lines if not repeats(barred, line))
    if learns_letters(tokenising, language):
        first = list(islice(lines, LETTERS_SAMPLE))
        tokenising, lines = replace(tokenising, letters=learn_letters(first)), chain(first, lines)
    write_lines(out / "letters.txt", tokenising.letters or "")
    work = partial(tokenise_lines, language, tokenising)
    tokenised = chain.from_iterable(in_processes(work, blocks(lines, BLOCK)))
    write_lines(out / "all.txt", (x for x in tokenised if x and x.count(" ") < max_words))
    total = count_lines(out / "all.txt")
    dev_rows = set(
        np.random.default_rng(0).permutation(total)[: min(HELD_OUT, total // 20)].tolist()
    )
    for part, wanted in (("train", False), ("dev", True)):
        numbered = enumerate(read_lines(out / "all.txt"))
        write_lines(out / f"{part}.txt", (x for i, x in numbered if (i in dev_rows) == wanted))
    (out / "all.txt").unlink()
    codec = Codec.of_words(count_tokens(out / "train.txt"), min_count, vocabulary)
    summary = f"{total:,} sentences and {len(codec.counts):,} words that come {min_count}+ times"
    if total < FEWEST_SENTENCES or len(codec.counts) < FEWEST_WORDS:
        raise UserError(
            f"{name}: too little text, with {summary}. It takes at least {FEWEST_SENTENCES:,} and "
            f"{FEWEST_WORDS}, and ten times as many to work well."
        )
    for part in ("train", "dev"):
        write_sequences(out / f"{part}.npy", encode_file(out / f"{part}.txt", codec))
    codec.save(out)
    log.info(f"{name}: {summary}")


def tokenise_lines(language: str, settings: Tokenising, lines: list[str]) -> list[str]:
    return list(map(tokeniser_for(language, settings).tokenise, lines))


def word_vectors(
    out: Path, text: Path, both: list[Path], given: Path | None, width: int, seed: int
) -> None:
    """`both` has each language's vocabulary, the smaller of which limits the width."""
    counts = dict(Codec.load(text).counts)
    if given:
        wanted = {form for word in counts for form in spellings(word)}
        vectors = read_vectors(given, also=wanted)
    else:
        fewest = min(map(count_lines, both))
        width = min(width, fewest // WORDS_FOR_EACH_DIMENSION)
        vectors = train_vectors(text / "train.txt", counts, width, seed)
    vectors.save(out / "words.vec")
    log.info("{:,} vectors of width {}".format(*vectors.matrix.shape))


def spellings(word: str) -> tuple[str, str, str]:
    """Under which someone else's vectors may have one of our tokens."""
    return word, html.unescape(word), html.unescape(word).lower()
