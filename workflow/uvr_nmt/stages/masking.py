"""Sources with gaps, for probes."""

import logging
import random
from pathlib import Path

from uvr_nmt.atomic import write_lines
from uvr_nmt.evaluation.masking import Kind, mask_words
from uvr_nmt.reading import read_lines

log = logging.getLogger(__name__)


def mask(out: Path, text: Path, kinds: list[Kind]) -> None:
    """Each line has one of `kinds` masked, chosen at random."""
    choose = random.Random(0).choice
    write_lines(out / "masked.txt", (mask_words(line, choose(kinds)) for line in read_lines(text)))
    changed = [a != b for a, b in zip(*map(read_lines, (text, out / "masked.txt")), strict=True)]
    log.info(f"{sum(changed):,} of {len(changed):,} sentences have a masked word")
