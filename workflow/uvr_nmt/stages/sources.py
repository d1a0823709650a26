"""Data that is not on disk yet."""

import logging
from pathlib import Path

from uvr_nmt.atomic import replacing
from uvr_nmt.corpora.catalog import Download
from uvr_nmt.corpora.demo import NOTICE, generate
from uvr_nmt.corpora.download import fetch

log = logging.getLogger(__name__)


def download(out: Path, download: Download, by_hand: Path, mirror: str | None) -> None:
    log.info(f"{by_hand} is absent, so it is downloaded to {out}")
    fetch(download, out, by_hand, mirror)


def demo(out: Path) -> None:
    with replacing(out) as scratch:
        generate(scratch)
    log.info(NOTICE)
