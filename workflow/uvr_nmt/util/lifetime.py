"""Making a run's processes end together, so that the same command can always resume it."""

import errno
import fcntl
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

import psutil

POLL_SECONDS = 0.2


def end_with(pid: int) -> None:
    """End this process and its children once that one has gone, even by SIGKILL."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        _kill_children()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def stop_on_signals() -> None:
    """Treat SIGTERM and a closed terminal as Ctrl-C. Snakemake would let its jobs finish."""

    def stop(number: int, frame: FrameType | None) -> None:
        _kill_children()
        raise KeyboardInterrupt  # on which Snakemake cancels its cluster jobs

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


@contextmanager
def locked(folder: Path, wait: bool) -> Iterator[bool]:
    """Yield whether the folder was free. The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as file:
        was_free = True
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            was_free = False
            if wait:
                fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK):  # some clusters have no locks
                raise
        yield was_free


def _kill_children() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
