"""Finding a machine's GPUs, and sharing them out so that no two of our jobs take the same one."""

import fcntl
import logging
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from uvr_nmt.errors import UserError

LOCKS = Path("/tmp")  # not TMPDIR, which a cluster may give to each job for itself
RETRY_SECONDS = 2
OLDEST_DRIVERS = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version

log = logging.getLogger(__name__)


class Gpu(NamedTuple):
    name: str
    driver: str


def follow_scheduler() -> None:
    """SGE names the GPUs that it grants, as in `gpu0 gpu2`, but does not hide the others."""
    if granted := os.environ.get("SGE_HGR_gpu", "").split():  # noqa: SIM112 (SGE's spelling)
        ids = (name if name.startswith("GPU-") else name.lstrip("gpuGPU_") for name in granted)
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", ",".join(ids))


def present() -> list[Gpu]:
    """The GPUs that NVIDIA's driver lists, unless the user or a scheduler has hidden them all."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if hidden or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    reply = subprocess.run(query, capture_output=True, text=True)
    lines = [] if reply.returncode else reply.stdout.splitlines()
    return [Gpu(*line.rsplit(", ", 1)) for line in lines]


def why_unusable(gpu: Gpu, torch_version: str, cuda_version: str | None) -> str:
    driver = OLDEST_DRIVERS.get((cuda_version or "").partition(".")[0], 0)
    if not cuda_version:
        cause = "it is a build for CPUs. Install a CUDA build"
    elif int(gpu.driver.partition(".")[0]) < driver:
        cause = (
            f"its CUDA {cuda_version} needs driver {driver} or later, not {gpu.driver}. "
            "Update the driver, or install a build for an older CUDA"
        )
    else:
        cause = f"its CUDA {cuda_version} build does not support it. Install one for CUDA 12.6"
    return (
        f"this machine has a GPU ({gpu.name}), but PyTorch {torch_version} cannot use it: {cause}, "
        "as pytorch.org describes. To use the CPU, set device to cpu."
    )


@contextmanager
def claim(identities: Sequence[str], count: int, locks: Path = LOCKS) -> Iterator[list[int]]:
    """Wait until `count` GPUs are free, and hold them. A job that is killed lets go of its own."""
    if count > len(identities):
        raise UserError(f"processes is {count}, but this job can see only {len(identities)} GPUs")
    told = False
    while True:
        with ExitStack() as held:  # all or none, or two jobs could wait on each other for ever
            taken: list[int] = []
            for index, identity in enumerate(identities):
                if len(taken) < count and _lock(locks / f"uvr-nmt-gpu-{identity}", held):
                    taken.append(index)
            if len(taken) == count:
                yield taken
                return
        if not told:
            log.info(f"waiting for {count} of this machine's GPUs to be free")
            told = True
        time.sleep(RETRY_SECONDS)


def _lock(folder: Path, held: ExitStack) -> bool:
    """Try to lock a folder. Any user can lock one, whoever made it."""
    umask = os.umask(0o022)
    try:
        folder.mkdir(exist_ok=True)
    finally:
        os.umask(umask)
    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
