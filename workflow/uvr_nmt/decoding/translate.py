"""Translating many sentences of token ids, in batches of like length."""

from collections.abc import Callable

import numpy as np
import torch

from uvr_nmt.decoding.search import beam_search
from uvr_nmt.models.inputs import SentenceImages, to_device, token_batches
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import Decoding
from uvr_nmt.text.sequences import Sequences

# Source tokens × beam in one batch. A CPU is fastest while the logits stay in its cache.
BATCH_TOKENS = {"cpu": 10_000, "cuda": 80_000}


@torch.inference_mode()
def translate_ids(
    model: Transformer,
    sources: Sequences,
    images: SentenceImages | None,
    start_token: int,
    settings: Decoding,
    on_progress: Callable[[int], None] = lambda done: None,
) -> list[list[int]]:
    """The best hypothesis for each source, in order. An empty source gives an empty one."""
    device, dtype = model.embedding.weight.device, model.embedding.weight.dtype
    words = sources.lengths() - 1  # not counting EOS
    max_lengths = (words * settings.max_length_ratio).astype(np.int64) + settings.max_length_extra
    order = np.argsort(words, kind="stable")
    order = order[words[order] > 0]
    outputs: list[list[int]] = [[] for _ in range(len(sources))]
    for batch in token_batches(words[order] + 1, BATCH_TOKENS[device.type] // settings.beam):
        rows = order[batch]
        state = model.start(
            to_device(sources.padded(rows), device),
            images.gather(rows, device, dtype) if images else None,
        )
        results = beam_search(
            model.step,
            state,
            torch.full((len(rows),), start_token, device=device),
            to_device(max_lengths[rows], device),
            settings.beam,
            settings.length_penalty,
        )
        for row, hypotheses in zip(rows.tolist(), results, strict=True):
            outputs[row] = hypotheses[0].tokens
        on_progress(batch.stop)
    return outputs
