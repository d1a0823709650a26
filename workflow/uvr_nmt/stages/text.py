"""From raw parallel text to token ids."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from uvr_nmt.atomic import replacing, write_json, write_lines
from uvr_nmt.corpora.clean import count_words, reason_to_drop
from uvr_nmt.corpora.overlap import held_out_hashes, repeats
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.parallel import in_processes
from uvr_nmt.progress import progress
from uvr_nmt.reading import blocks, count_lines, read_lines
from uvr_nmt.settings import Bpe, Cleaning, Tokenising
from uvr_nmt.text import pieces
from uvr_nmt.text.codec import Codec
from uvr_nmt.text.joiner import learn_letters
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.subwords import Subwords
from uvr_nmt.text.tokenise import TokeniserSpec, tokeniser_for
from uvr_nmt.text.vocabularies import load_codec

BLOCK, LETTERS_SAMPLE = 5000, 50_000  # lines

log = logging.getLogger(__name__)


def letters(out: Path, text: ParallelText) -> None:
    """Find the marks that each language spells with, such as Wixarika's `+`."""
    pairs = [(pair.source, pair.targets[0]) for pair in islice(text.pairs(), LETTERS_SAMPLE)]
    for side, name in enumerate(("source.txt", "target.txt")):
        found = learn_letters(pair[side] for pair in pairs)
        write_lines(out / name, found)
        if found:
            log.info(f"in `{text.languages[side]}`, these are letters: {' '.join(found)}")


def tokenise(
    out: Path,
    text: ParallelText,
    tokenising: tuple[TokeniserSpec, TokeniserSpec],
    present: Path | None,
    cleaning: Cleaning | None,
    may_be_empty: bool,
    held_out: list[ParallelText],
    overlap: str | None,
) -> None:
    """Training pairs are cleaned. Dev and test pairs are all kept, and also written raw.

    Given the photos that are `present`, only the pairs that have theirs are kept. If there is any
    `overlap`, the pairs that repeat a `held_out` sentence are dropped.
    """
    total = sum(1 for _ in text.pairs())  # finds unequal sides before any long work
    if total == 0:
        raise UserError(f"{text} {'are' if text.source else 'is'} empty")
    photos = set(read_lines(present)) if present else None
    counts = Counter({"read": 0, "kept": 0})
    settings, barred = [x.load() for x in tokenising], held_out_hashes(held_out if overlap else ())
    work = partial(tokenise_block, text.languages, settings, cleaning, barred)

    with ExitStack() as stack, progress(out.name, total) as report:

        def output(name: str) -> TextIO:
            scratch = stack.enter_context(replacing(out / name))
            return stack.enter_context(scratch.open("w", encoding="utf-8", newline="\n"))

        sources, targets, names = map(output, ("source.txt", "target.txt", "photos.txt"))
        raw_sources, references = map(output, ("sources.txt", "references.jsonl"))
        rows = blocks(map(tuple, text.pairs()), BLOCK)  # plain tuples pickle far faster
        for block in in_processes(work, rows):
            for source, target, photo, fault, raw in block:
                if photos is not None and photo not in photos:
                    fault = "no_photo"
                counts[fault or "kept"] += 1
                if not fault:
                    sources.write(source + "\n")
                    targets.write(target + "\n")
                    if text.image_ids:
                        names.write(photo + "\n")
                    if raw:
                        raw_sources.write(raw[0] + "\n")
                        references.write(json.dumps(raw[1], ensure_ascii=False) + "\n")
            counts["read"] += len(block)
            report(counts["read"])
        summary = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        if not counts["kept"] and not may_be_empty:
            raise UserError(f"{text}: no pair is left to use ({summary})")
    write_json(out / "counts.json", counts)
    log.info(f"{out.name}: pairs {summary}")


def tokenise_block(
    languages: tuple[str, str],
    settings: list[Tokenising],
    cleaning: Cleaning | None,
    held_out: frozenset[int],
    pairs: list[tuple],
) -> list[tuple]:
    """Each pair's tokens and photo, and then why to drop it or, with no cleaning, its raw text."""
    first, second = (
        tokeniser_for(*each).tokenise for each in zip(languages, settings, strict=True)
    )
    unspaced = list(map(is_unspaced, languages))
    rows = []
    for raw, references, photo in pairs:
        tokens = first(raw), second(references[0])
        words = count_words(tokens[0], unspaced[0]), count_words(tokens[1], unspaced[1])
        fault = cleaning and reason_to_drop(*words, cleaning)
        if repeats(held_out, raw, references[0]):
            fault = "in_dev_or_test"
        rows.append((*tokens, photo, fault, None if cleaning else (raw, references)))
    return rows


def bpe(out: Path, texts: list[Path], settings: Bpe) -> None:
    codec: Codec
    if settings.tool == "sentencepiece":
        stride = -(-sum(map(count_lines, texts)) // pieces.SAMPLE)
        sample = [line for path in texts for line in islice(read_lines(path), 0, None, stride)]
        codec = pieces.Pieces.learn(sample, set(chain.from_iterable(sample)), settings.merges)
    else:
        words = count_tokens(*texts)
        log.info(f"learning {settings.merges:,} merges from {len(words):,} distinct words")
        codec = Subwords.learn(words, settings.merges)
    codec.save(out)
    log.info(f"{settings.tool} gives a vocabulary of {len(codec):,}")


def count_tokens(*paths: Path) -> Counter[str]:
    words: Counter[str] = Counter()
    for path in paths:
        for block in blocks(read_lines(path), BLOCK):
            words.update(" ".join(block).split())
    return words


def binarise(out: Path, texts: tuple[Path, Path], subwords: tuple[Path, Path]) -> None:
    codecs = {folder: load_codec(folder) for folder in set(subwords)}
    for side, path, folder in zip(("source", "target"), texts, subwords, strict=True):
        write_sequences(out / f"{side}.npy", encode_file(path, codecs[folder]))
        written = Sequences.open(out / f"{side}.npy")
        log.info(f"{side}: {len(written.ids):,} subwords in {len(written):,} sentences")


def encode_file(path: Path, codec: Codec) -> Iterator[Sequences]:
    with progress(path.name, count_lines(path)) as report:
        for number, block in enumerate(blocks(read_lines(path), BLOCK)):
            yield Sequences.of([codec.encode(line) for line in block])
            report(number * BLOCK + len(block))
