"""A word-based stack decoder, with insertion, deletion and a little reordering."""

from typing import Any, NamedTuple

import numpy as np

from uvr_nmt.bilingual.trigrams import Trigrams, hot, log_probability
from uvr_nmt.models.kernels.simd import kernel
from uvr_nmt.text.special import BOS, EOS, PAD

NOTHING = PAD  # what a deleted word becomes, and what an inserted one comes from
BEAM, REACH, MARGIN = 10, 3, 9.0

# A hypothesis is a row of these. `DONE` has a bit for each source word from `OPEN` on.
OPEN, DONE, LAST, OLDER, NEWER, PARENT, SOURCE, WORD = range(8)


class Channel(NamedTuple):
    """Log scores of what each source word may become. Row NOTHING has the words to insert."""

    words: np.ndarray  # [source words, options]
    scores: np.ndarray
    jump: float  # for each place skipped


@kernel
def decode(ids: Any, offsets: Any, channel: Channel, model: Trigrams) -> Any:
    """Links [n, 2] from source to target words, in target order. (EOS, EOS) ends each sentence."""
    links, count = np.empty((2 * (offsets[-1] - offsets[0]), 2), np.int32), 0
    for i in range(len(offsets) - 1):
        stacks, row = _search(ids[offsets[i] : offsets[i + 1] - 1], channel, model)
        start = count
        while row:
            links[count, 0], links[count, 1] = stacks[row, SOURCE], stacks[row, WORD]
            count, row = count + 1, stacks[row, PARENT]
        for k in range((count - start) // 2):
            for side in range(2):
                a, b = start + k, count - 1 - k
                links[a, side], links[b, side] = links[b, side], links[a, side]
        links[count, 0] = links[count, 1] = EOS
        count += 1
    return links[:count]


@kernel
def _search(source: Any, channel: Channel, model: Trigrams) -> Any:
    """Stack 2n has translated n source words, and stack 2n + 1 has then inserted a word."""
    n = len(source)
    rows, scores = np.zeros(((2 * n + 2) * BEAM, 8), np.int64), np.full((2 * n + 2) * BEAM, -np.inf)
    rows[0, LAST], rows[0, OLDER], rows[0, NEWER], scores[0] = -1, BOS, BOS, 0
    # Scores are taken against each word's best on its own, so that hypotheses that have covered
    # different words compare fairly.
    alone = np.full(n, -np.inf)
    for j in range(n):
        for k in range(channel.words.shape[1]):
            word = channel.words[source[j], k]
            prior = 0 if word == NOTHING else 0.6 * model.unigrams[word]
            alone[j] = max(alone[j], channel.scores[source[j], k] + prior)
    for stack in range(2 * n):
        best = -np.inf
        for row in range(stack * BEAM, (stack + 1) * BEAM):
            best = max(best, scores[row], scores[row - stack % 2 * BEAM])
        for row in range(stack * BEAM, (stack + 1) * BEAM):
            if scores[row] < best - MARGIN:
                continue
            first, done, last = rows[row, OPEN], rows[row, DONE], rows[row, LAST]
            if stack % 2 == 0:
                _extend(
                    rows, scores, stack + 1, row, NOTHING, first, done, last, 0.0, channel, model
                )
            for j in range(first, min(n, first + REACH + 1)):
                if not done >> (j - first) & 1:
                    ahead, covered = first, done | 1 << (j - first)
                    while covered & 1:
                        ahead, covered = ahead + 1, covered >> 1
                    cost = channel.jump * abs(j - last - 1) - alone[j]
                    to = stack + 2 - stack % 2
                    _extend(
                        rows, scores, to, row, source[j], ahead, covered, j, cost, channel, model
                    )
    winner, best = 0, -np.inf
    for row in range(2 * n * BEAM, (2 * n + 1) * BEAM):
        score = scores[row] + log_probability(model, rows[row, OLDER], rows[row, NEWER], EOS)
        if score > best:
            winner, best = row, score
    return rows, winner


@hot
def _extend(
    rows: Any,
    scores: Any,
    stack: int,
    parent: int,
    source: int,
    first: int,
    done: int,
    last: int,
    cost: float,
    channel: Channel,
    model: Trigrams,
) -> None:
    """Push a hypothesis for each translation of `source`, recombining those with equal state."""
    start, floor = stack * BEAM, -np.inf
    for k in range(channel.words.shape[1]):
        word, score = channel.words[source, k], scores[parent] + cost + channel.scores[source, k]
        if score <= floor:
            break  # the options are sorted, and the language model can only lower a score
        older, newer = rows[parent, OLDER], rows[parent, NEWER]
        if word != NOTHING:
            score += log_probability(model, older, newer, word)
            older, newer = newer, word
        if score <= floor:
            continue
        place = start
        for row in range(start, start + BEAM):
            same_words = rows[row, NEWER] == newer and rows[row, OLDER] == older
            if same_words and rows[row, OPEN] == first and rows[row, DONE] == done:
                place = row
                break
            if scores[row] < scores[place]:
                place = row
        if score > scores[place]:
            scores[place] = score
            rows[place, OPEN], rows[place, DONE], rows[place, LAST] = first, done, last
            rows[place, OLDER], rows[place, NEWER], rows[place, PARENT] = older, newer, parent
            rows[place, SOURCE], rows[place, WORD] = source, word
        floor = np.inf
        for row in range(start, start + BEAM):
            floor = min(floor, scores[row])
