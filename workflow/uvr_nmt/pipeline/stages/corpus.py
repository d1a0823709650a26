"""From raw text to clean tokens."""

import json
import logging
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from uvr_nmt.corpora.cleaning import count_words, held_out_hashes, reason_to_drop, repeats
from uvr_nmt.corpora.monolingual import MonolingualText, OneSide
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_TEXT, Cost, Output, Rule, Stage, Unkeyed
from uvr_nmt.settings import Cleaning, Tokenising
from uvr_nmt.text.joiner import learn_letters
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.tokenise import TokeniserSpec, tokeniser_for
from uvr_nmt.util.atomic import replacing, write_json, write_lines
from uvr_nmt.util.process_pool import in_processes
from uvr_nmt.util.progress import progress
from uvr_nmt.util.reading import BLOCK, blocks, count_lines, read_lines

LETTERS_SAMPLE = 50_000  # lines
FEWEST_SENTENCES = 1000  # of monolingual text, to learn from with no pairs
ROUND_TRIP_SENTENCES = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Letters(Stage):
    """Find the marks that a language spells its words with, such as Wixarika's `+`."""

    rule = Rule("letters", priority=CHECKS_TEXT)
    letters = Output("letters.txt")

    texts: list[MonolingualText]

    def run(self) -> None:
        lines = (islice(text.sentences(), LETTERS_SAMPLE // len(self.texts)) for text in self.texts)
        write_lines(self.letters, found := learn_letters(chain(*lines)))
        if found:
            log.info(f"in `{self.texts[0].language}`, these are letters: {' '.join(found)}")


@dataclass(frozen=True)
class TokenisedPairs(Stage):
    source, target = Output("source.txt"), Output("target.txt")
    photos = Output("photos.txt")  # it is empty if the corpus names none


@dataclass(frozen=True)
class Tokenise(TokenisedPairs):
    """Tokenise one split. Training pairs are cleaned. Others are all kept, and also written raw."""

    rule = Rule("tokenise", Cost(3000, 0.1, disk_per_mb=1.1), all_cores=True, priority=CHECKS_TEXT)
    raw_sources, references = Output("sources.txt"), Output("references.jsonl")
    counts = Output("counts.json")

    text: ParallelText
    tokenising: tuple[TokeniserSpec, TokeniserSpec]
    present: Path | None = None  # a list of photos; pairs whose photo it lacks are dropped
    may_be_empty: bool = False
    cleaning: Cleaning | None = None
    held_out: Unkeyed[list[ParallelText]] = field(default_factory=list)
    overlap: str | None = None  # a hash of what it drops for repeating those, if anything

    def run(self) -> None:
        text, photos = self.text, set(read_lines(self.present)) if self.present else None
        counts, settings = Counter({"read": 0, "kept": 0}), [x.load() for x in self.tokenising]
        held_out = held_out_hashes(self.held_out if self.overlap else ())
        languages = text.languages[::-1] if text.reversed_direction else text.languages
        work = partial(tokenise_block, languages, settings, self.cleaning, held_out)

        with ExitStack() as stack, progress(self.out.name, total=None) as report:

            def output(path: Path) -> TextIO:
                scratch = stack.enter_context(replacing(path))
                return stack.enter_context(scratch.open("w", encoding="utf-8", newline="\n"))

            sources, targets, names = map(output, (self.source, self.target, self.photos))
            raw_sources, references = map(output, (self.raw_sources, self.references))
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
            if not counts["kept"] and not self.may_be_empty:
                raise UserError(f"{text}: no pair is left to use ({summary})")
        write_json(self.counts, counts)
        log.info(f"{self.out.name}: pairs {summary}")


def tokenise_block(
    languages: tuple[str, str],
    settings: list[Tokenising],
    cleaning: Cleaning | None,
    held_out: frozenset[int],
    pairs: list[tuple],
) -> list[tuple]:
    """Each pair's tokens and photo, and then why to drop it or, with no cleaning, its raw text."""
    first, second = (tokeniser_for(*x).tokenise for x in zip(languages, settings, strict=True))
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


@dataclass(frozen=True)
class Sample(TokenisedPairs):
    """Draw some of the training pairs. With one seed, a larger sample includes a smaller."""

    rule = Rule("sample", priority=CHECKS_TEXT)

    text: tuple[Path, Path, Path]  # the sources, targets and photos
    pairs: int
    seed: int

    def run(self) -> None:
        if self.pairs > (total := count_lines(self.text[0])):
            raise UserError(
                f"`sample` is {self.pairs:,}, but the corpus has only {total:,} training pairs"
            )
        chosen = np.random.default_rng(self.seed).permutation(total) < self.pairs
        for whole, path in zip(self.text, (self.source, self.target, self.photos), strict=True):
            lines = zip(read_lines(whole), chosen, strict=False)
            write_lines(path, (line for line, is_chosen in lines if is_chosen))
        log.info(f"{self.pairs:,} of {total:,} pairs are drawn")


@dataclass(frozen=True)
class Monolingual(Stage):
    """Tokenise one language's text, and hold some of it out for round trips."""

    rule = Rule("monolingual", Cost(disk_per_mb=1.1), all_cores=True, priority=CHECKS_TEXT)
    train, dev = Output("train.txt"), Output("dev.txt")
    photos = Output("photos.txt", "undeclared")  # those of a half

    text: MonolingualText
    tokenising: TokeniserSpec
    max_words: int
    held_out: Unkeyed[list[ParallelText]]
    overlap: str | None  # a hash of what it drops for repeating those, if anything
    paired: Path | None = None  # tokenised lines to drop too, for they were drawn as pairs
    needs_round_trips: bool = True

    def run(self) -> None:
        text, whole = self.text, self.out / "all.txt"
        if isinstance(text, OneSide):
            write_lines(self.photos, sorted(set(text.photos_by_row().values())))
        held_out = held_out_hashes(self.held_out if self.overlap else ())
        lines = (line for line in text.sentences() if not repeats(held_out, line))
        work = partial(tokenise_lines, text.language, self.tokenising.load())
        tokenised = chain.from_iterable(in_processes(work, blocks(lines, BLOCK)))
        paired = set(read_lines(self.paired)) if self.paired else ()
        fits = partial(_fits, self.max_words, is_unspaced(text.language))
        write_lines(whole, (line for line in tokenised if fits(line) and line not in paired))
        total, fewest = count_lines(whole), FEWEST_SENTENCES if self.needs_round_trips else 1
        if total < fewest:
            raise UserError(
                f"{text}: too little text, with {total:,} usable sentences. It takes at least "
                f"{fewest:,}, and {10 * FEWEST_SENTENCES:,} to work well."
            )
        size = min(ROUND_TRIP_SENTENCES, total // 20) * self.needs_round_trips
        dev = set(np.random.default_rng(0).permutation(total)[:size])
        write_lines(self.train, (x for i, x in enumerate(read_lines(whole)) if i not in dev))
        write_lines(self.dev, (x for i, x in enumerate(read_lines(whole)) if i in dev))
        whole.unlink()
        log.info(f"{text}: {total:,} sentences")


def _fits(max_words: int, unspaced: bool, tokens: str) -> bool:
    return 0 < count_words(tokens, unspaced) <= max_words


def tokenise_lines(language: str, settings: Tokenising, lines: list[str]) -> list[str]:
    return list(map(tokeniser_for(language, settings).tokenise, lines))
