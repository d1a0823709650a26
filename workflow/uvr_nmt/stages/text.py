"""From raw parallel text to token ids."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TextIO

from uvr_nmt.atomic import replacing, write_json
from uvr_nmt.corpora.captions import image_name
from uvr_nmt.corpora.clean import reason_to_drop
from uvr_nmt.errors import UserError
from uvr_nmt.parallel import in_processes
from uvr_nmt.progress import progress
from uvr_nmt.reading import blocks, count_lines, read_aligned, read_lines
from uvr_nmt.settings import Bpe, Cleaning, Tokenising
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.subwords import Subwords
from uvr_nmt.text.tokenise import tokeniser_for

BLOCK = 5000  # lines

log = logging.getLogger(__name__)


def tokenise(
    out: Path,
    source: Path,
    target: Path,
    image_ids: Path | None,
    present: Path | None,
    languages: tuple[str, str],
    tokenising: Tokenising,
    cleaning: Cleaning | None,
    may_be_empty: bool,
) -> None:
    """Training pairs are cleaned. Dev and test pairs are all kept, with their raw references.

    Given the photos that are `present`, only the pairs that have theirs are kept.
    """
    paths = [source, target, *filter(None, [image_ids])]
    total = sum(1 for _ in read_aligned(*paths))  # finds unequal sides before any long work
    if total == 0:
        raise UserError(f"{source} and {target} are empty")
    photos = set(read_lines(present)) if present else None
    counts = Counter({"read": 0, "kept": 0})
    work = partial(tokenise_block, languages, tokenising)

    with ExitStack() as stack, progress(source.name, total) as report:

        def output(name: str) -> TextIO:
            scratch = stack.enter_context(replacing(out / f"{name}.txt"))
            return stack.enter_context(scratch.open("w", encoding="utf-8", newline="\n"))

        sources, targets, names, references = map(
            output, ("source", "target", "photos", "references")
        )
        for block in in_processes(work, blocks(read_aligned(*paths), BLOCK)):
            for source_tokens, target_tokens, reference, name in block:
                if photos is not None and name not in photos:
                    counts["no_photo"] += 1
                elif cleaning and (why := reason_to_drop(source_tokens, target_tokens, cleaning)):
                    counts[why] += 1
                else:
                    counts["kept"] += 1
                    sources.write(source_tokens + "\n")
                    targets.write(target_tokens + "\n")
                    if image_ids:
                        names.write(name + "\n")
                    if not cleaning:
                        references.write(reference + "\n")
            counts["read"] += len(block)
            report(counts["read"])
        summary = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        if not counts["kept"] and not may_be_empty:
            raise UserError(f"{source} and {target}: no pair is left to use ({summary})")
    write_json(out / "counts.json", counts)
    log.info(f"{source}: pairs {summary}")


def tokenise_block(
    languages: tuple[str, str], settings: Tokenising, rows: list[tuple[str, ...]]
) -> list[tuple[str, str, str, str]]:
    source, target = (tokeniser_for(language, settings).tokenise for language in languages)
    return [(source(s), target(t), t, image_name(name[0]) if name else "") for s, t, *name in rows]


def bpe(out: Path, texts: list[Path], settings: Bpe) -> None:
    words: Counter[str] = Counter()
    for path in texts:
        for block in blocks(read_lines(path), BLOCK):
            words.update(" ".join(block).split())
    log.info(f"learning {settings.merges:,} merges from {len(words):,} distinct words")
    subwords = Subwords.learn(words, settings.merges)
    subwords.save(out)
    log.info(f"{len(subwords.merges):,} merges give a vocabulary of {len(subwords):,}")


def binarise(out: Path, source: Path, target: Path, subwords: Path) -> None:
    codec = Subwords.load(subwords)

    def encode(path: Path) -> Iterator[Sequences]:
        with progress(path.name, count_lines(path)) as report:
            for number, block in enumerate(blocks(read_lines(path), BLOCK)):
                yield Sequences.of([codec.encode(line) for line in block])
                report(number * BLOCK + len(block))

    for side, path in (("source", source), ("target", target)):
        write_sequences(out / f"{side}.npy", encode(path))
        written = Sequences.open(out / f"{side}.npy")
        log.info(f"{side}: {len(written.ids):,} subwords in {len(written):,} sentences")
