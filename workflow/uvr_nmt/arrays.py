"""Writing a `.npy` array that need not fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import replacing


@contextmanager
def filling(path: Path, dtype: type[np.generic], shape: tuple[int, int]) -> Iterator[np.ndarray]:
    """Yield a memory-mapped array that becomes `path` if the block succeeds."""
    with replacing(path) as scratch:
        array = np.lib.format.open_memmap(scratch, "w+", dtype, shape)
        yield array
        array.flush()
