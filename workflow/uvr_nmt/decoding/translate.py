"""Translating and scoring many sentences of token ids, in batches of like length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from uvr_nmt.decoding.ensemble import Ensemble, Member, step
from uvr_nmt.decoding.loops import RepeatLimits
from uvr_nmt.decoding.search import Hypothesis, beam_search
from uvr_nmt.hardware import side_by_side, to_device
from uvr_nmt.models.inputs import token_batches
from uvr_nmt.settings import Decoding
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, PAD

# Source tokens × beam × width in one batch, which bounds the size of the cache.
BATCH_STATES = {"cpu": 1_000_000, "cuda": 40_000_000}
WIDEST = 128  # on a CPU, a wider model needs as many rows to be worth reading its weights for
MIN_SHARE = 1000  # of source tokens × beam: less is not worth a second worker


@dataclass(frozen=True)
class Request:
    settings: Decoding
    start_token: int = EOS
    writes_unknown: bool = False
    scored: bool = False  # whether the scores will be read
    on_progress: Callable[[float], None] = lambda share: None

    def max_lengths(self, sources: Sequences) -> np.ndarray:
        by_ratio = (sources.lengths() - 1) * self.settings.max_length_ratio  # not counting EOS
        return by_ratio.astype(np.int64) + self.settings.max_length_extra


def translate_ids(
    members: Sequence[Member], sources: Sequences, request: Request
) -> list[list[Hypothesis]]:
    """Each source's hypotheses, best first. An empty source gives one empty hypothesis."""
    settings, max_lengths = request.settings, request.max_lengths(sources)

    @torch.inference_mode()
    def search(rows: np.ndarray) -> list[list[Hypothesis]]:
        guarded = sources.take(rows).tolist() if settings.safeguards else []
        return beam_search(
            step,
            Ensemble(members, sources.padded(rows), rows),
            np.full(len(rows), request.start_token),
            max_lengths[rows],
            settings.beam,
            settings.length_penalty,
            request.scored,
            request.writes_unknown,
            list(map(RepeatLimits.of, guarded)),
        )

    lengths = sources.lengths()
    batches = _batches(members, np.flatnonzero(lengths > 1), lengths, settings.beam)
    outputs = [[Hypothesis(0.0, [])]] * len(sources)
    done = 0
    searches = side_by_side(search, batches, members[0].model.device)
    for rows, results in zip(batches, searches, strict=True):
        for row, hypotheses in zip(rows.tolist(), results, strict=True):
            outputs[row] = hypotheses
        done += len(rows)
        request.on_progress(done / len(sources))
    return outputs


@torch.inference_mode()
def score_ids(
    members: Sequence[Member], sources: Sequences, targets: Sequences, start_token: int
) -> np.ndarray:
    """The log-probability of each target, EOS included, given its source."""
    totals = np.zeros(len(sources))
    lengths = np.maximum(sources.lengths(), targets.lengths())
    for rows in _batches(members, np.arange(len(sources)), lengths, beam=1):
        state = Ensemble(members, sources.padded(rows), rows)
        previous = np.full(len(rows), start_token)
        for gold in targets.padded(rows).T.copy():
            log_probs = torch.cat(list(step(previous[:, None], state))).float().log_softmax(1)
            found = log_probs.gather(1, to_device(gold[:, None], log_probs.device))
            totals[rows] += found[:, 0].cpu().numpy() * (gold != PAD)
            previous = gold
    return totals


def _batches(
    members: Sequence[Member], rows: np.ndarray, lengths: np.ndarray, beam: int
) -> list[np.ndarray]:
    """Longest first, so that workers end together."""
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    device, width = members[0].model.device.type, sum(m.model.architecture.width for m in members)
    fitting = BATCH_STATES[device] // (min(width, WIDEST) if device == "cpu" else width)
    batches = [rows[cut] for cut in token_batches(lengths[rows], fitting // beam)]
    tokens = np.cumsum(lengths[rows])
    if device == "cpu" and len(batches) <= 2 and len(rows) > 1 and tokens[-1] * beam > MIN_SHARE:
        batches = np.split(rows, [max(1, np.searchsorted(tokens, tokens[-1] / 2))])  # one a worker
    return batches[::-1]
