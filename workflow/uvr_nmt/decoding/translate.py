"""Translating and scoring many sentences of token ids, however long, in batches of like length."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from uvr_nmt.decoding.ensemble import Ensemble, Member, step
from uvr_nmt.decoding.loops import RepeatLimits
from uvr_nmt.decoding.search import Hypothesis, beam_search
from uvr_nmt.models.inference import for_inference
from uvr_nmt.settings import Decoding, Precision
from uvr_nmt.text.sequences import Sequences, batches_by_length
from uvr_nmt.text.special import EOS, PAD
from uvr_nmt.util.devices import parallel_map, to_device

if TYPE_CHECKING:
    from uvr_nmt.text.vocabulary import Vocabulary

# Source tokens × beam × width in one batch, which bounds the size of the cache.
BATCH_STATES = {"cpu": 1_000_000, "cuda": 40_000_000}
WIDEST = 128  # on a CPU, a wider model gets batches as large, to make up for reading its weights
MIN_SHARE = 1000  # source tokens × beam; a smaller input is not split between workers
SAMPLED_WORDS = 10


@dataclass(frozen=True)
class Request:
    settings: Decoding
    start_token: int = EOS
    writes_unknown: bool = False
    scored: bool = False  # whether the scores will be read
    on_progress: Callable[[float], None] = lambda share: None
    sampling_seed: int | None = None  # with it, each word is drawn from the likeliest few

    @property
    def length_penalty(self) -> float:
        return 1.0 if self.settings.length_penalty is None else self.settings.length_penalty

    def max_lengths(self, sources: Sequences) -> np.ndarray:
        by_ratio = (sources.lengths() - 1) * self.settings.max_length_ratio  # not counting EOS
        return by_ratio.astype(np.int64) + self.settings.max_length_extra


Engine = Callable[[Sequence[Member], Sequences, Request], list[list[Hypothesis]]]


def translate_ids(
    members: Sequence[Member], sources: Sequences, request: Request
) -> list[list[Hypothesis]]:
    """Each source's hypotheses, best first. An empty source gives one empty hypothesis."""
    settings, max_lengths = request.settings, request.max_lengths(sources)

    @torch.inference_mode()
    def search(rows: np.ndarray) -> list[list[Hypothesis]]:
        guarded = sources.take(rows).tolist() if settings.safeguards else []
        seed = request.sampling_seed
        return beam_search(
            step if seed is None else partial(_sampled, np.random.default_rng([seed, rows[0]])),
            Ensemble(members, sources.padded(rows), rows),
            np.full(len(rows), request.start_token),
            max_lengths[rows],
            settings.beam,
            request.length_penalty,
            request.scored,
            request.writes_unknown,
            list(map(RepeatLimits.of, guarded)),
        )

    lengths = sources.lengths()
    batches = _batches(members, np.flatnonzero(lengths > 1), lengths, settings.beam)
    outputs = [[Hypothesis(0.0, [])]] * len(sources)
    done = 0
    searches = parallel_map(search, batches, members[0].model.device)
    for rows, results in zip(batches, searches, strict=True):
        for row, hypotheses in zip(rows.tolist(), results, strict=True):
            outputs[row] = hypotheses
        done += len(rows)
        request.on_progress(done / len(sources))
    return outputs


def _sampled(
    random: np.random.Generator, tokens: np.ndarray, state: Ensemble
) -> Iterator[torch.Tensor]:
    """Add Gumbel noise to the best logits, so that the greedy choice is a sample from them."""
    for logits in step(tokens, state):
        best = logits.float().topk(min(SAMPLED_WORDS, logits.shape[1]))
        noise = to_device(random.gumbel(size=best.values.shape).astype(np.float32), logits.device)
        # The others stay finite, for a step at which all of the best are barred.
        yield (logits.float() - 1000).scatter(1, best.indices, best.values + noise)


@torch.inference_mode()
def score_ids(
    members: Sequence[Member], sources: Sequences, targets: Sequences, start_token: int
) -> np.ndarray:
    """The log-probability of each target, EOS included, given its source."""
    totals = np.zeros(len(sources))
    lengths = np.maximum(sources.lengths(), targets.lengths())
    for rows in _batches(members, np.arange(len(sources)), lengths, beam=1):
        state = Ensemble(members, sources.padded(rows), rows)
        decoder_input = np.full(len(rows), start_token)
        for gold in targets.padded(rows).T.copy():
            log_probs = torch.cat(list(step(decoder_input[:, None], state))).float().log_softmax(1)
            found = log_probs.gather(1, to_device(gold[:, None], log_probs.device))
            totals[rows] += found[:, 0].cpu().numpy() * (gold != PAD)
            decoder_input = gold
    return totals


def _batches(
    members: Sequence[Member], rows: np.ndarray, lengths: np.ndarray, beam: int
) -> list[np.ndarray]:
    """Batches of those rows, the longest first so that the workers finish together."""
    device, width = members[0].model.device.type, sum(m.model.architecture.width for m in members)
    fitting = BATCH_STATES[device] // (min(width, WIDEST) if device == "cpu" else width)
    batches = [rows[batch] for batch in batches_by_length(lengths[rows], fitting // beam)]
    rows = np.concatenate([rows[:0], *batches])
    tokens = np.cumsum(lengths[rows])
    if device == "cpu" and len(batches) <= 2 and len(rows) > 1 and tokens[-1] * beam > MIN_SHARE:
        batches = np.split(rows, [max(1, np.searchsorted(tokens, tokens[-1] / 2))])  # one a worker
    return batches[::-1]


class Translation(NamedTuple):
    text: str
    score: float  # log p / length ** length_penalty; for a long line, the mean over its parts


class Vocabularies(NamedTuple):
    source: "Vocabulary"
    target: "Vocabulary"
    longest_source: int  # a longer line is translated in parts
    separator: str = " "  # between the parts' translations


def translate_sentences(
    members: Sequence[Member],
    vocabularies: Vocabularies,
    sources: Sequence[list[int]],
    request: Request,
    n_best: int = 1,
    engine: Engine = translate_ids,
) -> list[list[Translation]]:
    """Translate token ids to tokenised text. A source that is too long is translated in parts."""
    source, target, longest, separator = vocabularies
    parts = [(i, part) for i, ids in enumerate(sources) for part in source.cut(ids, longest)]
    members = [member.for_rows([i for i, _ in parts]) for member in members]
    outputs = engine(members, Sequences.of([part for _, part in parts]), request)
    by_sentence: list[list[list[Hypothesis]]] = [[] for _ in sources]
    for (i, _), hypotheses in zip(parts, outputs, strict=True):
        by_sentence[i].append(hypotheses[:n_best])

    def join(hypotheses: Sequence[Hypothesis]) -> Translation:
        text = separator.join([target.decode(h.tokens) for h in hypotheses])
        return Translation(text, sum([h.score for h in hypotheses]) / len(hypotheses))

    return [list(map(join, zip(*found, strict=False))) for found in by_sentence]


def translate_greedily(
    member: Member, precision: Precision, text: Sequences, request: Request
) -> Sequences:
    """By a copy of a model that is being trained."""
    frozen = replace(member, model=for_inference(copy.deepcopy(member.model), precision))
    found = translate_ids([frozen], text, request)
    return Sequences.of([[*hypotheses[0].tokens, EOS] for hypotheses in found])
