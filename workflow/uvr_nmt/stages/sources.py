"""Data that is not on disk yet."""

import logging
from pathlib import Path

from uvr_nmt.atomic import replacing
from uvr_nmt.corpora import invented
from uvr_nmt.corpora.demo import NOTICE, generate
from uvr_nmt.corpora.download import fetch as fetch_checked
from uvr_nmt.corpora.sources import Download

log = logging.getLogger(__name__)


def fetch(out: Path, download: Download, by_hand: Path, mirror: str | None) -> None:
    log.info(f"{download.url} is downloaded to {out}, since {by_hand} lacks it")
    fetch_checked(download, out, by_hand, mirror)


def demo(out: Path) -> None:
    with replacing(out) as scratch:
        generate(scratch)
        invented.generate(scratch)
    log.info(NOTICE)
