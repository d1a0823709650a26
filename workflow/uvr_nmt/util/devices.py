"""Device, number format, allocator and threads, chosen by what the machine can do."""

import ctypes
import os
import platform
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import torch

from uvr_nmt.errors import UserError
from uvr_nmt.util import gpus
from uvr_nmt.util.provenance import processor_flags

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
MAX_WORKERS = 2  # each holds the interpreter lock for part of its time

T = TypeVar("T")
R = TypeVar("R")


def pick_device(name: str = "auto") -> torch.device:
    """A GPU that torch cannot use is an error, since a CPU would take many times as long."""
    if name == "cpu":
        return torch.device(name)
    gpus.follow_scheduler()
    if torch.cuda.is_available() and _has_code_for_gpu():
        return torch.device("cuda" if name == "auto" else name)
    if present := gpus.present():
        raise UserError(gpus.why_unusable(present[0], torch.__version__, torch.version.cuda))
    if name != "auto":
        raise UserError(f"device is {name}, but PyTorch finds no GPU on this machine")
    return torch.device("cpu")


def _has_code_for_gpu() -> bool:
    """This asks without a CUDA context, which would take memory on a GPU that is another job's."""
    built = [int(re.findall(r"\d+", arch)[0]) for arch in torch.cuda.get_arch_list()]
    major, minor = torch.cuda.get_device_capability(0)
    return not torch.version.cuda or 10 * major + minor >= min(built, default=0)


@contextmanager
def own_devices(name: str, count: int) -> Iterator[list[str]]:
    """A device for each of a job's processes. No other job has those GPUs meanwhile."""
    if pick_device(name).type == "cpu":
        yield ["cpu"] * count
        return
    ids = [str(torch.cuda.get_device_properties(i).uuid) for i in range(torch.cuda.device_count())]
    with gpus.claim(ids, count) as taken:
        yield [f"cuda:{index}" for index in taken]


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Emulated bf16 is far slower than fp32, so `auto` asks for the instructions themselves."""
    if precision != "auto":
        return DTYPES[precision]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if processor_flags() & {"avx512_bf16", "amx_bf16"} else torch.float32


def compute_dtype(tensor: torch.Tensor) -> torch.dtype:
    """The format that a matrix product of this tensor would run in."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A copy from pinned memory is queued, and the host does not wait for it."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def tune_memory() -> None:
    """Make the process reuse freed memory. Call it before the first matrix product."""
    # oneDNN keeps a kernel for each of the last 1,024 shapes. Batch shapes seldom come back, and
    # the kept kernels fragment the heap until it is twice the size.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        # glibc gives large blocks back to the kernel, only to fault them in again at the next step.
        m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(m_trim_threshold, 1 << 30)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_arena_max, 1)


def parallel_map(work: Callable[[T], R], items: Sequence[T], device: torch.device) -> Iterator[R]:
    """`map`, with a CPU's cores shared out between items, and not within each operation.

    A small model's operations are too short to be worth waking other cores for.
    """
    workers = min(torch.get_num_threads(), MAX_WORKERS) if device.type == "cpu" else 1
    if workers == 1 or len(items) == 1:
        return map(work, items)
    return _pool(os.getpid(), workers, torch.get_num_threads()).map(work, items)


@cache
def _pool(pid: int, workers: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process, because a fork inherits a pool but not its threads."""
    started = threading.Barrier(workers)

    def take_share(_: int) -> None:
        torch.get_num_threads()  # a thread's first call resets its count, so make that call now
        torch.set_num_threads(threads // workers)
        started.wait()  # so that every worker gets one of these

    pool = ThreadPoolExecutor(workers)
    list(pool.map(take_share, range(workers)))
    torch.set_num_threads(threads)  # the last call, in any thread, sets the count for new threads
    return pool
