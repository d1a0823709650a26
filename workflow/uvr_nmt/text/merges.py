"""Learning BPE merges: subword-nmt's own steps, with a heap to choose the next pair.

Its `learn_bpe` gives the same merges, but scans all the candidates again for each one.
"""

import heapq
from collections.abc import Mapping
from itertools import pairwise

Pair = tuple[str, str]

MIN_COUNT = 2
DESCENDING = bytes(reversed(range(256)))


def learn_merges(words: Mapping[str, int], limit: int) -> list[Pair]:
    from subword_nmt.learn_bpe import get_pair_statistics, replace_pair, update_pair_statistics

    spelled = [((*word[:-1], word[-1] + "</w>"), count) for word, count in words.items()]
    counts, places = get_pair_statistics(spelled)

    def entry(pair: Pair) -> tuple[int, bytes, Pair]:
        """The most frequent pair comes first and, of equals, the last in alphabetical order."""
        return -counts[pair], f"{pair[0]}\0{pair[1]}\0".encode().translate(DESCENDING), pair

    heap = sorted(entry(pair) for pair, count in counts.items() if count >= MIN_COUNT)
    merges: list[Pair] = []
    while heap and len(merges) < limit:
        negated, _, pair = heapq.heappop(heap)
        waiting = {pair}  # its count has fallen since it was pushed, unless it is merged now
        if counts[pair] == -negated:
            merges.append(pair)
            changes = replace_pair(pair, spelled, places)
            update_pair_statistics(pair, changes, counts, places)
            counts[pair] = 0
            symbol = "".join(pair)
            waiting = {new for _, word, _, _ in changes for new in pairwise(word) if symbol in new}
        for pair in waiting:
            if counts[pair] >= MIN_COUNT:
                heapq.heappush(heap, entry(pair))
    return merges
