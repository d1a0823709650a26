"""Keeping a search out of loops, while a translation may still repeat itself as its source does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

USUAL_REPEATS = 2  # languages double words and syllables where their sources do not
LONGEST_PERIOD = 8  # tokens; the limit on trigrams stops a longer loop


class RepeatLimits(NamedTuple):
    in_a_row: int  # copies of any run of tokens, one straight after another
    trigrams: int  # times that any three tokens may come together

    @classmethod
    def of(cls, source: Sequence[int]) -> "RepeatLimits":
        commonest = max(Counter(source).values())
        if commonest <= USUAL_REPEATS:
            return cls(USUAL_REPEATS, USUAL_REPEATS)
        in_a_row = max(_most_in_a_row(source, period) for period in range(1, LONGEST_PERIOD + 1))
        # One token of the source may take three to translate.
        return cls(max(USUAL_REPEATS, in_a_row), commonest)


def looping_tokens(
    paths: np.ndarray, limits: Sequence[RepeatLimits]
) -> Iterator[tuple[int, int, int]]:
    """Each sentence, hypothesis and token by which one of `paths` [B, H, T] would pass a limit."""
    if paths.shape[2] < 3:
        return
    # Only a path whose last two tokens are equal, or came earlier too, can be about to loop.
    same = paths[..., :-1] == paths[..., -1:]
    again = (same[..., 1:] & (paths[..., :-2] == paths[..., -2:-1])).any(2) | same[..., -1]
    for sentence, hypothesis in np.argwhere(again).tolist():
        for token in _looping(paths[sentence, hypothesis].tolist(), limits[sentence]):
            yield sentence, hypothesis, token


def _looping(path: list[int], limits: RepeatLimits) -> Iterator[int]:
    ends = [i for i in range(1, len(path) - 1) if path[i] == path[-1] and path[i - 1] == path[-2]]
    followers = [path[end + 1] for end in ends]
    yield from (token for token in set(followers) if followers.count(token) >= limits.trigrams)
    for period in (1, *(len(path) - 1 - end for end in ends)):
        matching = period * limits.in_a_row - 1  # tokens that equal the one a period before
        if path[-matching:] == path[-matching - period : -period]:
            yield path[-period]


def _most_in_a_row(tokens: Sequence[int], period: int) -> int:
    """A last copy counts even if it is cut short, as in `no , no , no`."""
    longest = run = 0
    for earlier, token in zip(tokens, tokens[period:], strict=False):
        run = run + 1 if token == earlier else 0
        longest = max(longest, run)
    return 1 + -(-longest // period)
