"""The processes that train one model together, as torchrun started them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

TIMEOUT = timedelta(hours=2)  # the others wait this long for rank zero to validate

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_rank_zero(self) -> bool:
        """Only the process of rank zero validates and writes files."""
        return self.rank == 0

    def shard(self, sizes: Sequence[int]) -> list[tuple[int, np.ndarray]]:
        """This process's batches, and its rows of each. They stay whole if they go round evenly."""
        cuts = self.size // math.gcd(self.size, len(sizes))
        parts = [(i, x) for i, n in enumerate(sizes) for x in np.array_split(np.arange(n), cuts)]
        return parts[self.rank :: self.size]

    def all_reduce(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def all_reduce_gradients(self, parameters: Sequence[Tensor], buffer: Tensor) -> None:
        """Sum the gradients in one call, so that a process can first retry its batches alone."""
        gradients = (torch.zeros_like(p) if p.grad is None else p.grad for p in parameters)
        self.all_reduce(torch.cat([gradient.flatten() for gradient in gradients], out=buffer))
        for p, total in zip(parameters, buffer.split([p.numel() for p in parameters]), strict=True):
            p.grad = total.view_as(p)

    def all_gather(self, own: T) -> list[T]:
        every = [own] * self.size
        if self.size > 1:
            dist.all_gather_object(every, own)
        return every

    def on_rank_zero(self, work: Callable[[], T]) -> T:
        result: list[Any] = [work() if self.is_rank_zero else None]
        if self.size > 1:
            dist.broadcast_object_list(result)
        return result[0]


@contextmanager
def join_group(device: torch.device) -> Iterator[ProcessGroup]:
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield ProcessGroup()
        return
    dist.init_process_group("gloo" if device.type == "cpu" else "nccl", timeout=TIMEOUT)
    yield ProcessGroup(dist.get_rank(), dist.get_world_size())
    dist.destroy_process_group()
