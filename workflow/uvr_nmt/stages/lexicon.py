"""From two languages' word vectors to the first translations of their text."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from uvr_nmt.atomic import replacing, write_lines
from uvr_nmt.errors import UserError
from uvr_nmt.reading import count_lines, read_lines
from uvr_nmt.settings import Alignment
from uvr_nmt.stages.monolingual import spellings
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec
from uvr_nmt.text.unknown_words import fill_unknown
from uvr_nmt.unsupervised import alignment
from uvr_nmt.unsupervised.lexicon import Language, Lexicon, nearest_words, refine
from uvr_nmt.unsupervised.teacher import Teacher
from uvr_nmt.unsupervised.vectors import read_vectors

RELIABLE_COUNT = 8  # occurrences, below which a word's own vector is mostly noise

log = logging.getLogger(__name__)


def align(
    out: Path,
    vectors: tuple[Path, Path],
    texts: tuple[Path, Path] | None,
    settings: Alignment,
    dictionary: Path | None,
    test_dictionary: Path | None,
    seed: int,
) -> None:
    """`texts` is given if the vectors were trained on them."""
    if texts:
        reliable = min(
            sum(n >= RELIABLE_COUNT for n in Codec.load(x).counts.values()) for x in texts
        )
        settings = replace(
            settings, words=min(settings.words, max(alignment.FEWEST_WORDS, reliable))
        )
    source, target = (read_vectors(path, limit=count_lines(path)) for path in vectors)
    aligned = alignment.align(source, target, settings, dictionary, seed)
    if test_dictionary:
        aligned.report.update(alignment.evaluate(aligned, test_dictionary))
    log.info(", ".join(f"{name} {value}" for name, value in aligned.report.items()))
    aligned.check()
    aligned.save(out)


def lexicon(out: Path, texts: tuple[Path, Path], aligned: Path, refined: bool) -> None:
    a, b = (
        _with_vectors(x, aligned / f"{side}.vec")
        for x, side in zip(texts, ("source", "target"), strict=True)
    )
    *lexicons, x = (
        refine(a, b) if refined else (nearest_words(a, b), nearest_words(b, a), a.vectors)
    )
    arrays = {"vectors0": x, "vectors1": b.vectors}
    for side, each in enumerate(lexicons):
        arrays |= {f"candidates{side}": each.candidates, f"scores{side}": each.scores}
    with replacing(out / "lexicon.npz") as scratch:
        np.savez(scratch, **arrays)  # type: ignore[arg-type]
    best = zip(a.codec.pieces, lexicons[0].candidates[:, 0], strict=True)
    write_lines(
        out / "dictionary.txt",
        (f"{w}\t{b.codec.pieces[i]}" for w, i in best if w in a.codec.counts),
    )


def teacher(
    out: Path,
    texts: tuple[Path, Path],
    lexicon: Path,
    kind: Literal["statistical", "word-by-word"],
    seed: int,
) -> None:
    """Translate each language's text, for the first iteration to learn from."""
    languages, lexicons = open_lexicon(texts, lexicon)
    if kind == "statistical":
        learned = Teacher.learn(languages, lexicons, seed)
        with replacing(out / "links.npz") as scratch:
            sparse.save_npz(scratch, learned.links)
    for side, language in enumerate(languages):
        if kind == "statistical":
            translated = learned.translate(side, language.text)
        else:
            translated = lexicons[side].word_by_word(language.text)
        write_sequences(out / f"from{side}.npy", [translated])


def translate_words(
    out: Path,
    texts: tuple[Path, Path],
    lexicon: Path,
    teacher: Path | None,
    languages: tuple[str, str],
    tokenising: tuple[TokeniserSpec, TokeniserSpec],
    to: str,
    sources: Path,
) -> None:
    """Translate a test set word by word, or with the statistical teacher if that is given."""
    sides, lexicons = open_lexicon(texts, lexicon)
    side = 1 - languages.index(to)
    source, target = sides[side].codec, sides[1 - side].codec
    tokenisers = [Tokeniser(code, x.load()) for code, x in zip(languages, tokenising, strict=True)]
    lines = list(map(tokenisers[side].tokenise, read_lines(sources)))
    text = Sequences.of(list(map(source.encode, lines)))
    if teacher:
        found = Teacher(sides, sparse.load_npz(teacher / "links.npz")).translate(side, text)
    else:
        found = lexicons[side].word_by_word(text)
    tokens = [
        fill_unknown(target.decode(ids), line, source.unknown(line))
        for ids, line in zip(found.tolist(), lines, strict=True)
    ]
    write_lines(out / "tokens.txt", tokens)
    write_lines(out / "hypotheses.txt", map(tokenisers[1 - side].detokenise, tokens))
    write_lines(out / "precision.txt", ["fp32"])


def open_lexicon(texts: tuple[Path, Path], path: Path) -> tuple[list[Language], list[Lexicon]]:
    arrays = np.load(path)
    languages = [
        Language(Codec.load(folder), Sequences.open(folder / "train.npy"), arrays[f"vectors{side}"])
        for side, folder in enumerate(texts)
    ]
    return languages, [Lexicon(arrays[f"candidates{i}"], arrays[f"scores{i}"]) for i in (0, 1)]


def _with_vectors(folder: Path, path: Path) -> Language:
    codec, vectors = Codec.load(folder), read_vectors(path, limit=count_lines(path))
    known = {word: row for row, word in enumerate(vectors.words)}
    rows = np.array(
        [next((known[s] for s in spellings(w) if s in known), -1) for w in codec.pieces]
    )
    if np.count_nonzero(rows >= 0) < len(rows) / 4:
        raise UserError(
            f"{folder}: most of its words have no vector. Are the vectors in its language?"
        )
    matrix = np.where(rows[:, None] >= 0, vectors.matrix[rows], 0).astype(np.float32)
    return Language(codec, Sequences.open(folder / "train.npy"), matrix)
