"""Parts of a corpus: a sample to train on, and the test sentences that captions could help."""

import logging
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import write_json, write_lines
from uvr_nmt.errors import UserError
from uvr_nmt.reading import blocks, count_lines, read_lines

BLOCK = 16_384  # sentences

log = logging.getLogger(__name__)


def sample(out: Path, text: Path, pairs: int, seed: int) -> None:
    """With one seed, a larger sample includes a smaller."""
    total = count_lines(text / "source.txt")
    if pairs > total:
        raise UserError(f"`sample` is {pairs:,}, but the corpus has only {total:,} training pairs")
    chosen = np.random.default_rng(seed).permutation(total) < pairs
    for name in ("source.txt", "target.txt", "photos.txt"):
        lines = zip(read_lines(text / name), chosen, strict=False)  # there may be no photos
        write_lines(out / name, (line for line, is_chosen in lines if is_chosen))
    log.info(f"{pairs:,} of {total:,} pairs are drawn")


def new_topics(out: Path, test: Path, train: Path, table: Path) -> None:
    """Find the test sentences with a topic that the table knows and no training source has."""
    from uvr_nmt.visual.table import LookupTable

    lookup = LookupTable.load(table)

    def topics(lines: list[str]) -> list[set[int]]:
        return [lookup.tfidf.known(line) for line in lookup.rules.units(lines)]

    seen: set[int] = set()
    for block in blocks(read_lines(train), BLOCK):
        seen.update(*topics(block))
    rows = [row for row, found in enumerate(topics(list(read_lines(test)))) if found - seen]
    write_json(out / "rows.json", rows)
    log.info(f"{len(rows):,} of {count_lines(test):,} sentences have a new topic")
