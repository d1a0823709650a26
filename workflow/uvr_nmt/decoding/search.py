"""Batched beam search, with fairseq's rules for when a hypothesis and a sentence end.

The model's work is in torch. The bookkeeping is in NumPy, whose calls cost a fraction of torch's.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from uvr_nmt.decoding.loops import RepeatLimits, looping_tokens
from uvr_nmt.models.kernels import has_kernels
from uvr_nmt.text.special import EOS, UNK


class State(Protocol):
    def select(self, sentences: np.ndarray | None, parents: np.ndarray) -> None:
        """Keep those sentences (None for all), then continue from `parents` [B, beam] in each."""


S = TypeVar("S", bound=State)
Options = tuple[np.ndarray, np.ndarray, np.ndarray]


class Hypothesis(NamedTuple):
    score: float  # log p / length ** length_penalty, where both count the final EOS
    tokens: list[int]  # without the start token or EOS


def beam_search(
    step: Callable[[np.ndarray, S], Iterable[Tensor]],
    state: S,
    start: np.ndarray,
    max_lengths: np.ndarray,
    beam: int,
    length_penalty: float,
    scored: bool = True,
    writes_unknown: bool = False,
    repeat_limits: Sequence[RepeatLimits] = (),
) -> list[list[Hypothesis]]:
    """Up to `beam` hypotheses for each of the [B] start tokens, best first.

    `step` takes tokens [B, hypotheses] and gives logits [B × hypotheses, vocabulary], a few rows at
    a time. If the scores will not be read, `scored=False` spares a beam of 1 the softmax.
    With `repeat_limits` for each sentence, no hypothesis runs into a loop.
    """
    first_word = UNK if writes_unknown else UNK + 1  # the tokens before it are the specials
    results: list[list[Hypothesis]] = [[] for _ in range(len(start))]
    sentences = np.arange(len(start))  # those still being searched
    wanted = np.full_like(sentences, beam)  # hypotheses that each has yet to finish
    paths = start[:, None, None]  # [B, hypotheses, length]
    scores = np.zeros((len(start), 1))

    while True:
        length, each = paths.shape[2], np.arange(len(sentences))[:, None]
        logits = step(paths[..., -1], state)
        barred = list(looping_tokens(paths, repeat_limits)) if repeat_limits else []
        # Ask for more candidates, so that enough remain once the looping ones are removed.
        k = beam + max(Counter(place[:2] for place in barred).values(), default=0)
        options = _options(logits, k, first_word, scored or beam > 1)
        shape: tuple[int, ...] = (*scores.shape, -1)
        words, tokens, eos = (option.reshape(shape) for option in options)
        for row, parent, token in barred:
            words[row, parent, tokens[row, parent] == token] = -np.inf
        words = (words + scores[..., None]).reshape(len(each), -1)  # [B, hypotheses × k]
        words[max_lengths < length] = -np.inf
        ends = eos[..., 0] + scores

        if length > 1:  # a hypothesis ends if its EOS is among the `beam` best candidates
            best = np.argsort(-np.concatenate([ends, words], 1), kind="stable")[:, :beam]
            for row, rank in zip(*np.nonzero(best < ends.shape[1]), strict=True):
                parent = best[row, rank]
                if wanted[row] and ends[row, parent] > -np.inf:
                    wanted[row] -= 1
                    score = float(ends[row, parent]) / length**length_penalty
                    results[sentences[row]].append(
                        Hypothesis(score, paths[row, parent, 1:].tolist())
                    )

        kept = np.argsort(-words, kind="stable")[:, :beam]
        scores, parents = words[each, kept], kept // k
        tokens = tokens.reshape(len(each), -1)[each, kept]
        paths = np.concatenate([paths[each, parents], tokens[..., None]], 2)

        alive = (wanted > 0) & (scores[:, 0] > -np.inf)
        if not alive.any():
            return [sorted(found, key=lambda h: -h.score) for found in results]
        if alive.all():
            state.select(None, parents)
        else:
            rows = _fill_gaps(alive)
            state.select(rows, parents[rows])
            sentences, wanted, max_lengths = sentences[rows], wanted[rows], max_lengths[rows]
            paths, scores = paths[rows], scores[rows]
            repeat_limits = repeat_limits and [repeat_limits[row] for row in rows.tolist()]


def _options(logits: Iterable[Tensor], k: int, first_word: int, normalise: bool) -> Options:
    """Each row's k best log-probabilities of words, those words, and the log-probability of EOS."""
    on_host: list[Options] = []
    on_device: list[Tensor] = []
    for part in logits:
        if has_kernels(part):
            on_host.append(_options_by_kernel(part, k, first_word, normalise))
        else:
            on_device.append(_options_by_torch(part, k, first_word))
    if on_host:
        words, tokens, eos = map(np.concatenate, zip(*on_host, strict=True))
        return words, tokens, eos
    table = (
        torch.cat(on_device).cpu().numpy()
    )  # the step's one copy, since each makes the host wait
    return table[:, :k], table[:, k:-1].astype(np.int64), table[:, -1]


def _options_by_kernel(logits: Tensor, k: int, first_word: int, normalise: bool) -> Options:
    from uvr_nmt.models.kernels.selection import best_logits

    array = logits.float().numpy()
    values, tokens, norms = best_logits(array, k, first_word, normalise)
    return values - norms[:, None], tokens, array[:, EOS] - norms


def _options_by_torch(logits: Tensor, k: int, first_word: int) -> Tensor:
    """The same three results in one tensor, where token ids are stored exactly as floats."""
    log_probs = logits.log_softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
    lacking = max(0, k + first_word - logits.shape[1])
    top = torch.nn.functional.pad(log_probs[:, first_word:], (0, lacking), value=-np.inf).topk(k)
    tokens = (top.indices + first_word) % logits.shape[1]
    return torch.cat([top.values, tokens.to(log_probs.dtype), log_probs[:, EOS, None]], 1)


def _fill_gaps(alive: np.ndarray) -> np.ndarray:
    """The rows that are alive, in the order that moves the fewest of them."""
    count = np.count_nonzero(alive)
    rows = np.arange(count)
    rows[~alive[:count]] = count + np.flatnonzero(alive[count:])
    return rows
