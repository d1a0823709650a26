"""Batched beam search, with fairseq's rules for when a hypothesis and a sentence end."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from uvr_nmt.text.special import BOS, EOS, PAD, UNK

FEW = 32  # sentences


class State(Protocol):
    def select(self, sentences: Tensor | None, parents: Tensor) -> None:
        """Keep those sentences (None for all), then continue from `parents` [B, beam] in each."""


S = TypeVar("S", bound=State)


class Hypothesis(NamedTuple):
    score: float  # log p / length ** length_penalty, where both count the final EOS
    tokens: list[int]  # without the start token or EOS


def beam_search(
    step: Callable[[Tensor, S], Iterable[Tensor]],
    state: S,
    start: Tensor,
    max_lengths: Tensor,
    beam: int,
    length_penalty: float,
    scored: bool = True,
) -> list[list[Hypothesis]]:
    """Up to `beam` hypotheses for each of the [B] start tokens, best first.

    `step` takes tokens [B, hypotheses] and gives logits [B, hypotheses, vocabulary], in parts cut
    along B. If the scores will not be read, `scored=False` spares a beam of 1 the softmax.
    """
    results: list[list[Hypothesis]] = [[] for _ in range(len(start))]
    sentences = torch.arange(len(start), device=start.device)  # those still being searched
    wanted = torch.full_like(sentences, beam)  # hypotheses that each has yet to finish
    paths = start[:, None, None]  # [B, hypotheses, length]
    scores = torch.zeros(len(start), 1, device=start.device)

    while True:
        length = paths.shape[2]
        candidates, done = [], 0
        for logits in step(paths[:, :, -1], state):
            part = slice(done, done := done + len(logits))
            log_probs = logits.log_softmax(2) if scored or beam > 1 else logits
            _constrain(log_probs, is_first=length == 1, must_end=max_lengths[part] < length)
            # At most `beam` of the candidates are EOS, so twice as many always refill the beam.
            candidates.append(_best_candidates(log_probs, scores[part], 2 * beam))
        scores, parents, tokens = map(torch.cat, zip(*candidates, strict=True))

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

        alive = (wanted > 0) & (scores[:, 0] > -math.inf)
        if not (count := int(alive.sum())):
            return [sorted(found, key=lambda h: -h.score) for found in results]
        if count < FEW:  # each new shape costs a new kernel, so let ended ones fill a power of two
            count = 1 << (count - 1).bit_length()
        if count >= len(sentences):
            state.select(None, parents)
        else:
            rows = alive.argsort(descending=True, stable=True)[:count]
            state.select(rows, parents[rows])
            sentences, wanted, max_lengths = sentences[rows], wanted[rows], max_lengths[rows]
            paths, scores = paths[rows], scores[rows]


def _constrain(log_probs: Tensor, is_first: bool, must_end: Tensor) -> None:
    log_probs[:, :, [BOS, PAD, UNK, EOS] if is_first else [BOS, PAD, UNK]] = -math.inf
    if must_end.any():
        log_probs[must_end.nonzero()[:, 0], :, UNK + 1 :] = -math.inf


def _best_candidates(log_probs: Tensor, scores: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The score, parent and token of each sentence's k best continuations, each [B, k].

    topk is slow on long rows, and an elementwise maximum is fast. So tokens are grouped by their
    id modulo `groups`, and only the k groups with the best maxima are ranked.
    """
    vocabulary = log_probs.shape[2]
    groups = min(vocabulary, 64 * math.ceil(math.sqrt(vocabulary) / 64))
    whole, rest = divmod(vocabulary, groups)
    maxima = log_probs[:, :, : whole * groups].unflatten(2, (whole, groups)).amax(2)
    maxima[:, :, :rest].clamp_min_(log_probs[:, :, whole * groups :])
    maxima = (maxima + scores[:, :, None]).flatten(1)
    chosen = maxima.topk(min(k, maxima.shape[1]), sorted=False).indices[:, :, None]

    parents = chosen // groups  # [B, k, 1]
    tokens = chosen % groups + torch.arange(0, vocabulary, groups, device=scores.device)
    tokens.masked_fill_(tokens >= vocabulary, PAD)  # [B, k, group size]; some groups are short
    totals = log_probs.flatten(1).gather(1, (parents * vocabulary + tokens).flatten(1))
    totals = totals.view_as(tokens) + scores[:, :, None].gather(1, parents)
    best, places = totals.flatten(1).topk(min(k, totals[0].numel()))
    parents = parents[:, :, 0].gather(1, places // tokens.shape[2])
    return best, parents, tokens.flatten(1).gather(1, places)
