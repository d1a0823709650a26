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

PATIENCE = timedelta(hours=2)  # the others wait this long for the leader to validate

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The leader alone validates and writes files."""
        return self.rank == 0

    def deal(self, sizes: Sequence[int]) -> list[tuple[int, np.ndarray]]:
        """This process's batches, and its rows of each. They stay whole if they go round evenly."""
        cuts = self.size // math.gcd(self.size, len(sizes))
        parts = [(i, x) for i, n in enumerate(sizes) for x in np.array_split(np.arange(n), cuts)]
        return [(i, rows) for i, rows in parts[self.rank :: self.size] if len(rows)]

    def add_up(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def add_up_gradients(self, parameters: Sequence[Tensor], buffer: Tensor) -> None:
        """In one exchange, once every process has finished, however often each had to try."""
        gradients = (torch.zeros_like(p) if p.grad is None else p.grad for p in parameters)
        self.add_up(torch.cat([gradient.flatten() for gradient in gradients], out=buffer))
        for p, total in zip(parameters, buffer.split([p.numel() for p in parameters]), strict=True):
            p.grad = total.view_as(p)

    def from_leader(self, work: Callable[[], T]) -> T:
        result: list[Any] = [work() if self.is_leader else None]
        if self.size > 1:
            dist.broadcast_object_list(result)
        return result[0]


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield Team()
        return
    dist.init_process_group("gloo" if device.type == "cpu" else "nccl", timeout=PATIENCE)
    yield Team(dist.get_rank(), dist.get_world_size())
    dist.destroy_process_group()
