"""Word vectors: trained by skip-gram, or read from fastText's, word2vec's or GloVe's files."""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np

from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import plain
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import count_lines, kind_of, opened, read_lines

MAX_WORDS = 200_000
MAX_SKIPPED, MAX_SKIPPED_SHARE = 5, 0.05
WINDOW = 5
EPOCHS, FEWEST_EPOCHS, ENOUGH_WORDS = 15, 3, 30_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordVectors:
    words: list[str]  # the most frequent first
    matrix: np.ndarray

    def save(self, path: Path) -> None:
        """Write word2vec's text format."""
        row = " ".join(["%.5g"] * self.matrix.shape[1])
        lines = (
            f"{w} {row % tuple(x.tolist())}" for w, x in zip(self.words, self.matrix, strict=True)
        )
        write_lines(path, chain(["{} {}".format(*self.matrix.shape)], lines))


def train_vectors(text: Path, counts: dict[str, int], width: int, seed: int) -> WordVectors:
    """Train on one thread, since gensim's threads race and the result would not repeat."""
    from gensim.models import Word2Vec
    from gensim.models.word2vec import LineSentence

    model = Word2Vec(vector_size=width, window=WINDOW, min_count=1, sg=1, workers=1, seed=seed)
    model.build_vocab_from_freq(counts)
    total = sum(counts.values())
    epochs = int(np.clip(ENOUGH_WORDS // total, FEWEST_EPOCHS, EPOCHS))
    with text.open("rb") as file:
        model.train(LineSentence(file), total_examples=count_lines(text), epochs=epochs)
    return WordVectors(list(counts), model.wv[list(counts)])


def read_vectors(path: Path, limit: int = MAX_WORDS, also: Collection[str] = ()) -> WordVectors:
    """The first `limit` words, and any of `also` that come later."""
    rows: dict[str, np.ndarray] = {}
    skipped: list[int] = []
    for number, word, values in _binary(path) if kind_of(path) == ".bin" else _text(path):
        if len(rows) >= limit and not also:
            break
        if len(rows) < limit or word in also:
            vector = values()
            # word2vec cuts a long word after so many bytes, which may be inside a character.
            is_whole = word and "\ufffd" not in word
            if is_whole and word not in rows and vector is not None and _usable(vector):
                rows[word] = vector
            else:
                skipped.append(number)
    if not rows or len(skipped) > max(MAX_SKIPPED, MAX_SKIPPED_SHARE * len(rows)):
        raise UserError(
            f"{path}, line {(skipped or [1])[0]}: not word vectors, which have a word and then "
            f"equally many numbers on each line ({len(skipped):,} lines are malformed or repeated)"
        )
    if skipped:
        log.warning(
            f"{path}: {len(skipped):,} malformed or repeated lines are skipped, "
            f"from line {skipped[0]}"
        )
    return WordVectors(list(rows), np.stack(list(rows.values())))


def read_dictionary(path: Path) -> list[tuple[str, str]]:
    pairs = []
    for number, line in enumerate(read_lines(path), 1):
        if len(fields := plain(line).split("\t" if "\t" in line else None)) == 2:
            pairs.append((fields[0].strip(), fields[1].strip()))
        elif line.strip():
            raise UserError(f"{path}, line {number}: not a word and its translation")
    return pairs


Entry = tuple[int, str, Callable[[], np.ndarray | None]]  # parsing waits until a word is wanted


def _text(path: Path) -> Iterator[Entry]:
    lines = (
        entry for entry in enumerate(read_lines(path, errors="replace"), 1) if entry[1].strip()
    )
    head = list(islice(lines, 20))
    if head and len(fields := head[0][1].split()) == 2 and all(map(str.isdecimal, fields)):
        width, head = int(fields[1]), head[1:]
    else:  # GloVe has no header
        width = int(np.median([len(line.split()) - 1 for _, line in head] or [0]))
    for number, line in chain(head, lines):
        word, _, numbers = line.replace("\t", " ").partition(" ")
        yield number, plain(word), partial(_parse, numbers, width)


def _parse(numbers: str, width: int) -> np.ndarray | None:
    try:
        vector = np.array(numbers.split(), np.float32)
    except ValueError:
        return None
    return vector if len(vector) == width else None


def _binary(path: Path) -> Iterator[Entry]:
    """Read word2vec's binary format. fastText's .bin is another format, and comes with a .vec."""
    with opened(path) as file:
        header = file.readline(100).split()
        if len(header) != 2 or not all(map(bytes.isdigit, header)) or int(header[1]) > 10_000:
            raise UserError(
                f"{path}: not word2vec's binary format. For fastText, give the .vec file."
            )
        count, width = map(int, header)
        for number in range(2, count + 2):
            word = b"".join(islice(takewhile(b" ".__ne__, iter(partial(file.read, 1), b"")), 1000))
            if len(data := file.read(4 * width)) < 4 * width:
                raise UserError(f"{path}: is cut short, at word {number - 1:,} of {count:,}")
            name = plain(word.decode(errors="replace").strip())
            yield number, name, partial(np.frombuffer, data, "<f4")


def _usable(vector: np.ndarray) -> bool:
    return bool(np.isfinite(vector).all() and vector.any())
