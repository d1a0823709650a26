"""Running sides in turn, and the ratio of their speeds."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Timing:
    rate: float  # items a second, once started up
    seconds: float  # the whole process, start-up included
    result: Any = None


@dataclass(frozen=True)
class Row:
    case: str
    peer: str
    ratio: float  # the median over runs; above 1, we are faster
    spread: tuple[float, float]
    whole_process_ratio: float
    our_rate: float
    peer_rate: float
    unit: str
    same_result: bool
    check: str

    def __str__(self) -> str:
        return (
            f"{self.case}, against {self.peer}: {self.ratio:.2f}x "
            f"({self.spread[0]:.2f} to {self.spread[1]:.2f}; whole process "
            f"{self.whole_process_ratio:.2f}x), {self.our_rate:,.5g} and {self.peer_rate:,.5g} "
            f"{self.unit}. {'' if self.same_result else 'FAILED: '}{self.check}"
        )


def alternate(runs: int, *sides: Callable[[int], Timing]) -> list[list[Timing]]:
    """Each side's timings. A side is given the number of the run, counting from 1."""
    rounds = [[side(run) for side in sides] for run in range(1, runs + 1)]
    return [list(timings) for timings in zip(*rounds, strict=True)]


def compare(
    case: str,
    peer: str,
    unit: str,
    ours: list[Timing],
    theirs: list[Timing],
    same: bool,
    check: str,
) -> Row:
    pairs = list(zip(ours, theirs, strict=True))
    ratios = [a.rate / b.rate for a, b in pairs]
    return Row(
        case,
        peer,
        ratio=median(ratios),
        spread=(min(ratios), max(ratios)),
        whole_process_ratio=median(b.seconds / a.seconds for a, b in pairs),
        our_rate=median(timing.rate for timing in ours),
        peer_rate=median(timing.rate for timing in theirs),
        unit=unit,
        same_result=bool(same),
        check=check,
    )
