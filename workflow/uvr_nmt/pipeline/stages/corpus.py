"""From raw parallel text to checked, clean tokens."""

import json
import logging
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from uvr_nmt.corpora.cleaning import count_words, held_out_hashes, reason_to_drop, repeats
from uvr_nmt.corpora.language import looks_swapped
from uvr_nmt.corpora.parallel import ParallelText, sentence_hash
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_TEXT, Cost, Output, Rule, Stage, Unkeyed
from uvr_nmt.settings import Cleaning, Tokenising
from uvr_nmt.text.joiner import learn_letters
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.tokenise import TokeniserSpec, tokeniser_for
from uvr_nmt.util.atomic import replacing, write_json, write_lines
from uvr_nmt.util.process_pool import in_processes
from uvr_nmt.util.progress import progress
from uvr_nmt.util.reading import blocks, count_lines, read_lines

BLOCK, LETTERS_SAMPLE = 5000, 50_000  # lines
CHECKED_SAMPLE = 2000  # pairs, spread over a split
MOST_IDENTICAL = 0.9  # of the pairs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check(Stage):
    """Read a whole corpus, and report overlap and the share that gets images."""

    rule = Rule("check", Cost(2000, 0.3), priority=CHECKS_TEXT)
    report = Output("check.json")

    train: ParallelText
    held_out: dict[str, ParallelText]
    table: Path | None
    keep_overlap: bool

    def run(self) -> None:
        report: dict[str, dict[str, float]] = {}
        owners: dict[int, set[str]] = {}  # the dev and test sets that have each sentence
        problems = []
        for name, text in {**self.held_out, "train": self.train}.items():
            figures = report[name] = {"pairs": 0}
            sample, stride = [], 1
            try:
                for number, (source, targets, _) in enumerate(text.pairs()):
                    figures["pairs"] += 1
                    keys = [sentence_hash(s) for s in (source, *targets) if s.strip()]
                    if text is self.train:
                        for owner in set().union(*(owners.get(key, ()) for key in keys)):
                            report[owner]["repeated"] = report[owner].get("repeated", 0) + 1
                    else:
                        for key in keys:
                            owners.setdefault(key, set()).add(name)
                    if number % stride == 0:
                        sample.append((source, targets[0]))
                        if len(sample) == 2 * CHECKED_SAMPLE:
                            sample, stride = sample[::2], 2 * stride
                _check_sides(text, sample)
            except UserError as error:
                problems.append(str(error))
                continue
            if self.table:
                figures["share_with_images"] = _share_with_images(self.table, sample)
        if problems:
            raise UserError("\n".join(dict.fromkeys(problems)))
        for name in ("train", *self.held_out):
            self._tell(name, report[name])
        write_json(self.report, report)

    def _tell(self, name: str, figures: dict[str, float]) -> None:
        share = figures.get("share_with_images")
        images = "" if share is None else f", {share:.0%} of which get images"
        log.info(f"{name}: {figures['pairs']:,} pairs{images}")
        if count := figures.get("repeated"):
            fate = "are kept, which flatters its score" if self.keep_overlap else "are dropped"
            log.warning(f"{name}: {count:,} training pairs repeat one of its sentences, and {fate}")


def _check_sides(text: ParallelText, pairs: list[tuple[str, str]]) -> None:
    if sum(source == target for source, target in pairs) > MOST_IDENTICAL * len(pairs):
        raise UserError(f"{text}: the source and the target are the same text")
    if looks_swapped(list(zip(*pairs, strict=True)), text.languages):
        source, target = text.languages
        raise UserError(
            f"{text}: the sides look swapped. The source should be `{source}` and the target "
            f"`{target}`, but their commonest words say the opposite."
        )


def _share_with_images(table: Path, pairs: list[tuple[str, str]]) -> float:
    from uvr_nmt.vision.retrieval import Retriever

    found = Retriever.load(table, m=1).find([source for source, _ in pairs])
    return sum(bool(each.images) for each in found) / len(found)


@dataclass(frozen=True)
class Letters(Stage):
    """Find the marks that each language spells its words with, such as Wixarika's `+`."""

    rule = Rule("letters", priority=CHECKS_TEXT)
    source, target = Output("source.txt"), Output("target.txt")

    text: ParallelText

    def run(self) -> None:
        pairs = [(x.source, x.targets[0]) for x in islice(self.text.pairs(), LETTERS_SAMPLE)]
        for side, path in enumerate((self.source, self.target)):
            write_lines(path, found := learn_letters(pair[side] for pair in pairs))
            if found:
                log.info(f"in `{self.text.languages[side]}`, these are letters: {' '.join(found)}")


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
        work = partial(tokenise_block, text.languages, settings, self.cleaning, held_out)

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
