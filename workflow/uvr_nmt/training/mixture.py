"""Sharing the batches of a run between many tasks, in proportions that change as it goes."""

from dataclasses import dataclass

import numpy as np

from uvr_nmt.training.batches import BatchOrder


@dataclass(frozen=True, eq=False)
class Turns:
    """One task's batches, in the updates that it is given."""

    order: BatchOrder  # with one batch in each of its own updates
    taken: np.ndarray  # [updates + 1]: how many batches it has had before each update
    updates_per_epoch: int  # of all tasks together

    def rows(self, update: int) -> list[np.ndarray]:
        if update + 1 >= len(self.taken):
            return []
        return [self.order.rows(n)[0] for n in range(*self.taken[update : update + 2])]

    def random(self, update: int, rows: np.ndarray, task: int) -> np.random.Generator:
        return np.random.default_rng([self.order.seed, update, 1 + int(rows[0]), task])


def take_turns(weights: np.ndarray, batches: int) -> np.ndarray:
    """From [tasks, updates] weights, how many batches each task has had before each update.

    Each of an update's `batches` goes to the task that is furthest behind its share.
    """
    shares = weights / weights.sum(0)
    owed, given = np.zeros(len(weights)), np.zeros((len(weights), weights.shape[1] + 1), np.int64)
    for update, share in enumerate(shares.T, 1):
        for _ in range(batches):
            owed += share
            task = np.where(share > 0, owed, -np.inf).argmax()
            owed[task] -= 1
            given[task, update] += 1
    return given.cumsum(1)
