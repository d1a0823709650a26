"""Batched beam search, with fairseq's rules for when a hypothesis and a sentence end."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from uvr_nmt.text.special import BOS, EOS, PAD, UNK

BLOCK = 64


class State(Protocol):
    def select(self, sentences: Tensor | None, parents: Tensor) -> None:
        """Keep those sentences (None for all), then continue from `parents` [B, beam] in each."""


S = TypeVar("S", bound=State)


class Hypothesis(NamedTuple):
    score: float  # log p / length ** length_penalty, where both count the final EOS
    tokens: list[int]  # without the start token or EOS


def beam_search(
    step: Callable[[Tensor, S], Tensor],
    state: S,
    start: Tensor,
    max_lengths: Tensor,
    beam: int,
    length_penalty: float,
) -> list[list[Hypothesis]]:
    """Up to `beam` hypotheses for each of the [B] start tokens, best first.

    `step` takes tokens [B, hypotheses] and gives log-probabilities [B, hypotheses, vocabulary].
    """
    results: list[list[Hypothesis]] = [[] for _ in range(len(start))]
    sentences = torch.arange(len(start), device=start.device)  # those still being searched
    wanted = torch.full_like(sentences, beam)  # hypotheses that each has yet to finish
    paths = start[:, None, None]  # [B, hypotheses, length]
    scores = torch.zeros(len(start), 1, device=start.device)

    while True:
        length = paths.shape[2]
        log_probs = step(paths[:, :, -1], state)
        _constrain(log_probs, is_first=length == 1, must_end=max_lengths < length)
        # At most `beam` of the candidates are EOS, so twice as many always refill the beam.
        scores, parents, tokens = _best_candidates(log_probs, scores, 2 * beam)

        ends = tokens == EOS
        finishing = ends[:, :beam] & (scores[:, :beam] > -math.inf)
        finishing &= finishing.cumsum(1) <= wanted[:, None]
        wanted -= finishing.sum(1)
        rows, ranks = finishing.nonzero(as_tuple=True)
        for sentence, score, path in zip(
            sentences[rows].tolist(),
            (scores[rows, ranks] / length**length_penalty).tolist(),
            paths[rows, parents[rows, ranks], 1:].tolist(),
            strict=True,
        ):
            results[sentence].append(Hypothesis(score, path))

        scores, kept = scores.masked_fill(ends, -math.inf).topk(min(beam, scores.shape[1]))
        parents, tokens = parents.gather(1, kept), tokens.gather(1, kept)
        paths = torch.cat([paths.take_along_dim(parents[:, :, None], 1), tokens[:, :, None]], 2)

        alive = ((wanted > 0) & (scores[:, 0] > -math.inf)).nonzero()[:, 0]
        if len(alive) == 0:
            return [sorted(found, key=lambda h: -h.score) for found in results]
        if len(alive) == len(sentences):
            state.select(None, parents)
        else:
            state.select(alive, parents[alive])
            sentences, wanted, max_lengths = sentences[alive], wanted[alive], max_lengths[alive]
            paths, scores = paths[alive], scores[alive]


def _constrain(log_probs: Tensor, is_first: bool, must_end: Tensor) -> None:
    for token in (BOS, PAD, UNK, EOS) if is_first else (BOS, PAD, UNK):
        log_probs[:, :, token] = -math.inf
    if must_end.any():
        log_probs[must_end.nonzero()[:, 0], :, UNK + 1 :] = -math.inf


def _best_candidates(log_probs: Tensor, scores: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The score, parent and token of each sentence's k best continuations, each [B, k].

    topk is slow on long rows and a maximum is fast. The k best tokens lie in the k blocks of the
    vocabulary with the best maxima, so only those blocks are ranked.
    """
    vocabulary = log_probs.shape[2]
    whole = vocabulary // BLOCK * BLOCK
    maxima = log_probs[:, :, :whole].unflatten(2, (whole // BLOCK, BLOCK)).amax(3)
    if whole < vocabulary:
        maxima = torch.cat([maxima, log_probs[:, :, whole:].amax(2, keepdim=True)], 2)
    blocks_in_row = maxima.shape[2]
    maxima = (maxima + scores[:, :, None]).flatten(1)
    blocks = maxima.topk(min(k, maxima.shape[1]), sorted=False).indices
    parents, firsts = blocks // blocks_in_row, blocks % blocks_in_row * BLOCK

    tokens = firsts[:, :, None] + torch.arange(BLOCK, device=scores.device)  # [B, k, BLOCK]
    tokens = tokens.masked_fill_(tokens >= vocabulary, PAD)  # the last block may be short
    places = (parents[:, :, None] * vocabulary + tokens).flatten(1)
    totals = log_probs.flatten(1).gather(1, places).view_as(tokens)
    totals = (totals + scores.gather(1, parents)[:, :, None]).flatten(1)
    best, chosen = totals.topk(min(k, totals.shape[1]))
    return best, parents.gather(1, chosen // BLOCK), tokens.flatten(1).gather(1, chosen)
