"""Progress of long work: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_EVERY_SECONDS = 60

log = logging.getLogger(__name__)


class LogHandler(logging.Handler):
    """Looks up standard error for each line, because a live bar replaces it to stay below them."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def progress(
    description: str, total: int | None, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of items done so far."""
    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )
    task = bar.add_task(description, total=total)
    logged = time.monotonic()

    def report(done: int) -> None:
        nonlocal logged
        bar.update(task, completed=done)
        if time.monotonic() - logged > LOG_EVERY_SECONDS:
            logged = time.monotonic()
            log.info(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))

    with bar:
        yield report
