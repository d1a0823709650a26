"""train.py SIDE UPDATES: the base model on generated batches of 4,096 tokens."""

import json
import math
import sys
import time

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.transformer import Transformer, sinusoids
from uvr_nmt.settings import Model, Training
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS, PAD
from uvr_nmt.training.batches import BatchOrder, Pairs
from uvr_nmt.training.objective import translation_objective
from uvr_nmt.training.step import MIN_BATCHES, Step, compile_layers, worth_compiling
from uvr_nmt.training.tasks import Parallel, TaskBatches
from uvr_nmt.util.devices import pick_device, pick_dtype, tune_memory

VOCABULARY, WIDTH, RATE = 40_000, 512, 1e-4


def ours(device, dtype):
    model = Transformer(Architecture.of(Model(size="base"), VOCABULARY)).to(device)
    if worth_compiling(model, MIN_BATCHES):
        compile_layers(model)
    step = Step(translation_objective(model, Training(weight_decay=0), RATE), dtype)
    return lambda update, number: step(update, 1, [number])["loss"] / update.tokens


def eager(device, dtype):
    """What torch's own parts give in mixed precision."""
    embedding = nn.Embedding(VOCABULARY, WIDTH, device=device)
    nn.init.normal_(embedding.weight, std=WIDTH**-0.5)
    model = nn.Transformer(WIDTH, batch_first=True, norm_first=True, device=device)
    parameters = [*embedding.parameters(), *model.parameters()]
    adam = torch.optim.Adam(parameters, RATE, betas=(0.9, 0.98), fused=True)

    def embed(tokens):
        positional_encoding = sinusoids(0, tokens.shape[1], WIDTH, device)
        return F.dropout(embedding(tokens) * math.sqrt(WIDTH) + positional_encoding, 0.1)

    def step(update, number):
        (batch,) = update.batches
        padding = batch.source == PAD
        causal = model.generate_square_subsequent_mask(batch.decoder_input.shape[1], device)
        masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        with torch.autocast(device.type, dtype, dtype != torch.float32):
            states = model(
                embed(batch.source),
                embed(batch.decoder_input),
                tgt_mask=causal,
                tgt_is_causal=True,
                **masks,
            )
            logits = F.linear(states.flatten(0, 1)[batch.non_pad_index], embedding.weight)
            loss = F.cross_entropy(logits, batch.targets, label_smoothing=0.1)
        loss.backward()
        adam.step()
        adam.zero_grad()
        return loss.detach()

    return step


def generated(random, lengths):
    words = (random.zipf(1.2, length) % (VOCABULARY - 4) + 4 for length in lengths)
    return Sequences.of([[*sentence.tolist(), EOS] for sentence in words])


if __name__ == "__main__":
    side, updates = sys.argv[1], int(sys.argv[2])
    tune_memory()
    torch.manual_seed(0)
    device, random = pick_device(), np.random.default_rng(0)
    lengths = random.gamma(4, 7, 50_000) + 2
    sides = (
        generated(random, (lengths * random.uniform(0.85, 1.15, 50_000)).astype(int)) for _ in "st"
    )
    pairs = Pairs(*sides)
    batches = TaskBatches([Parallel(BatchOrder(pairs, 4096, 1, 0), pairs)], device, prefetch=True)
    step = {"ours": ours, "eager": eager}[side](device, pick_dtype("auto", device))
    for half in (0, 1):  # the second is timed
        began, tokens, total = time.perf_counter(), 0, 0
        for number in range(half * updates // 2, (half + 1) * updates // 2):
            update = batches.update(number)
            total, tokens = total + step(update, number) * update.tokens, tokens + update.tokens
        loss = float(total) / tokens  # this waits for the device
    print(json.dumps({"rate": tokens / (time.perf_counter() - began), "loss": loss}))
