"""What is not on disk yet: public data, the demo, and fairseq."""

import logging
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from uvr_nmt.corpora.sources import MEGABYTES, Download
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_PHOTOS, CHECKS_TEXT, Cost, Output, Rule, Stage, Unkeyed
from uvr_nmt.util.atomic import replacing, write_lines

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fetch(Stage):
    """Download a public file that data_dir lacks, and check its hash."""

    rule = Rule("fetch", local=True, priority=CHECKS_TEXT, place="downloads")
    files = Output("", "directory")

    download: Download
    by_hand: Unkeyed[Path]  # where the user could put it instead
    mirror: Unkeyed[str | None]

    def run(self) -> None:
        from uvr_nmt.corpora.download import fetch

        log.info(f"{self.download.url} is downloaded to {self.out}, since {self.by_hand} lacks it")
        fetch(self.download, self.out, self.by_hand, self.mirror)

    @property
    def archive_size(self) -> float:
        return MEGABYTES.get(self.download.name, (1, 1))[0]

    def estimate_output(self) -> float:
        return MEGABYTES.get(self.download.name, (1, 1))[1]

    def estimate_share(self, files: int) -> float:
        return files / max(1, len(self.download.members))


@dataclass(frozen=True)
class Demo(Stage):
    """Generate the synthetic corpora and their drawings."""

    rule = Rule("demo", local=True, priority=CHECKS_TEXT)
    data = Output("data", "directory")

    def run(self) -> None:
        from uvr_nmt.corpora import demo, invented

        with replacing(self.data) as scratch:
            demo.generate(scratch)
            invented.generate(scratch)
        log.info(demo.NOTICE)


@dataclass(frozen=True)
class FairseqEnv(Stage):
    """Install fairseq in the user's cache."""

    rule = Rule(
        "fairseq_env", Cost(disk_mb=5000), local=True, priority=CHECKS_PHOTOS, place="downloads"
    )
    ready = Output("ready")  # an environment cannot be moved into place, so this says it is whole
    python = Output("env/bin/python", "undeclared")

    file: Path

    def run(self) -> None:
        tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not tool:
            raise UserError(
                f"engine: fairseq installs {self.file} with micromamba, mamba or conda, and none "
                "is on the PATH. Install one, or name a Python with fairseq in `fairseq_python`."
            )
        prefix = self.python.parents[1].absolute()
        shutil.rmtree(prefix, ignore_errors=True)
        log.info(f"installing {self.file.name} in {prefix}")
        options = "--yes", "--quiet", f"--prefix={prefix}", f"--file={self.file}"
        done = subprocess.run([tool, "env", "create", *options], capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"{self.file}: could not be installed:\n{done.stderr[-2000:]}")
        write_lines(self.ready, [])
