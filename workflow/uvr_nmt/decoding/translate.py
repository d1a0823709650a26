"""Translating many sentences of token ids, in batches of like length."""

from collections.abc import Callable

import numpy as np
import torch

from uvr_nmt.decoding.search import Hypothesis, beam_search
from uvr_nmt.hardware import side_by_side
from uvr_nmt.models.inputs import SentenceImages, to_device, token_batches
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import Decoding
from uvr_nmt.text.sequences import Sequences

# Source tokens × beam × width in one batch, which bounds the size of the cache.
BATCH_STATES = {"cpu": 4_000_000, "cuda": 40_000_000}
MIN_SHARE = 1000  # of source tokens × beam: less is not worth a second worker


def translate_ids(
    model: Transformer,
    sources: Sequences,
    images: SentenceImages | None,
    start_token: int,
    settings: Decoding,
    on_progress: Callable[[int], None] = lambda done: None,
) -> list[list[int]]:
    """The best hypothesis for each source, in order. An empty source gives an empty one."""
    device = model.embedding.weight.device
    words = sources.lengths() - 1  # not counting EOS
    max_lengths = (words * settings.max_length_ratio).astype(np.int64) + settings.max_length_extra
    order = np.argsort(words, kind="stable")
    order = order[words[order] > 0]
    # A job that would fit one batch is still cut, to keep two workers busy.
    share = max(MIN_SHARE, int(words.sum() + len(order)) * settings.beam * 2 // 3)
    tokens = min(BATCH_STATES[device.type] // model.architecture.width, share) // settings.beam
    cuts = token_batches(words[order] + 1, tokens)
    batches = [order[cut] for cut in reversed(cuts)]  # longest first, so that workers end together

    @torch.inference_mode()
    def search(rows: np.ndarray) -> list[list[Hypothesis]]:
        state = model.start(
            to_device(sources.padded(rows), device),
            images.gather(rows, device) if images else None,
        )
        start = torch.full((len(rows),), start_token, device=device)
        limits = to_device(max_lengths[rows], device)
        return beam_search(
            model.step, state, start, limits, settings.beam, settings.length_penalty, scored=False
        )

    outputs: list[list[int]] = [[] for _ in range(len(sources))]
    done = 0
    for rows, results in zip(batches, side_by_side(search, batches, device), strict=True):
        for row, hypotheses in zip(rows.tolist(), results, strict=True):
            outputs[row] = hypotheses[0].tokens
        done += len(rows)
        on_progress(done)
    return outputs
