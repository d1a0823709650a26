"""Sharing out a machine's GPUs, so that no two of this project's jobs take the same one."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from uvr_nmt.errors import UserError

LOCKS = Path("/tmp")  # not TMPDIR, which a cluster may give to each job for itself
RETRY_SECONDS = 2

log = logging.getLogger(__name__)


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
    """A folder, because any user can lock one, whoever made it."""
    folder.mkdir(exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
