"""Pure-Python work on a stream, spread over processes."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def job_threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", 1))  # Snakemake sets it to the rule's threads


def in_processes(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, reading only a little ahead. `work` must pickle, as workers may be spawned."""
    processes, items = job_threads(), iter(items)
    first = list(islice(items, 2))
    if processes == 1 or len(first) < 2:
        yield from map(work, chain(first, items))
        return
    with ProcessPoolExecutor(processes) as pool:
        pending: deque[Future[R]] = deque()
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * processes:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
