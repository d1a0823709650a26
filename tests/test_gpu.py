"""The GPU's code: as far as a CPU can run it, and on a GPU where there is one."""

import multiprocessing
import threading
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from support import CPU, small_model
from test_training import copy_task, weights
from uvr_nmt import gpus
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_ids
from uvr_nmt.errors import UserError
from uvr_nmt.hardware import pick_dtype
from uvr_nmt.models.compiling import compile_layers
from uvr_nmt.models.inputs import SentenceImages
from uvr_nmt.settings import Decoding, Training
from uvr_nmt.training.batches import Pairs, Prefetching, ShuffledBatches
from uvr_nmt.training.objective import supervised, translation_loss
from uvr_nmt.training.step import Step

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def with_images():
    pairs, random = copy_task(200), np.random.default_rng(0)
    images = SentenceImages(random.integers(-1, 9, (200, 3)), random.random((9, 6)).astype("f2"))
    return Pairs(pairs.source, pairs.target, images, pairs.start_token)


def test_the_loss_and_its_gradient_never_read_a_value(monkeypatch):
    """A meta tensor has no values, so anything that would make the host wait fails on one."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device=None: False)  # meta has none
    monkeypatch.setattr(torch, "autocast", lambda device, enabled: nullcontext())
    model = small_model(14, image_width=6).to("meta").train()
    batch = with_images().batch(np.arange(20), torch.device("meta"))
    translation_loss(model, batch, 0.1).backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_layers_compile_whole_and_once_for_all_shapes():
    from torch._dynamo.testing import CompileCounter

    pairs, counter = copy_task(60), CompileCounter()
    eager, compiled = (small_model(14, dropout=0).double().train() for _ in range(2))  # as on a GPU
    compile_layers(compiled, backend=counter, fullgraph=True)
    order = np.argsort(pairs.source.lengths())
    for rows in (order[:11], order[11:30], order[30:]):
        losses = [
            translation_loss(model, pairs.batch(rows, CPU), 0.1) for model in (eager, compiled)
        ]
        torch.testing.assert_close(*losses)
    assert counter.frame_count == 2


def test_prefetching_changes_no_batch():
    plain, source = (ShuffledBatches(copy_task(60), 100, 1, 1, CPU) for _ in range(2))
    ahead, n = Prefetching(source), plain.updates_per_epoch
    for number in [*range(2 * n), 1]:
        a, b = (each.update(*divmod(number, n)).batches[0] for each in (plain, ahead))
        assert torch.equal(a.source, b.source)


def hold(locks, taken):
    with gpus.claim(["a", "b", "c"], 2, locks) as indices:
        taken.put(indices)
        threading.Event().wait()


def test_two_jobs_never_have_the_same_gpu(tmp_path, monkeypatch):
    spawn = multiprocessing.get_context("spawn")
    other = spawn.Process(target=hold, args=(tmp_path, taken := spawn.Queue()), daemon=True)
    other.start()
    assert taken.get(timeout=60) == [0, 1]
    with gpus.claim(["a", "b", "c"], 1, tmp_path) as indices:
        assert indices == [2]
    monkeypatch.setattr(gpus.time, "sleep", lambda seconds: (other.kill(), other.join()))
    with gpus.claim(
        ["b", "c"], 2, tmp_path
    ) as indices:  # it has to wait, until the other is killed
        assert (indices, other.is_alive()) == ([0, 1], False)
    with pytest.raises(UserError, match="only 1 GPUs"), gpus.claim(["a"], 2, tmp_path):
        pass


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_on_a_gpu_a_step_is_the_cpus_and_never_waits(compiled):
    results = []
    for device in (CPU, torch.device("cuda")):
        model = small_model(14, image_width=6, dropout=0).to(device)
        if compiled and device != CPU:
            compile_layers(model)
        batches = ShuffledBatches(with_images(), 300, 2, 1, device)
        step = Step(supervised(model, Training(), 1e-4), pick_dtype("auto", device))
        step(batches.update(0, 0), 1, [0])
        update = batches.update(0, 0)
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = step(update, 1, [1])["loss"]
        finally:
            torch.cuda.set_sync_debug_mode("default")
        results.append((loss.item(), weights(model).cpu()))
    assert results[0][0] == pytest.approx(results[1][0], rel=0.02)
    torch.testing.assert_close(results[0][1], results[1][1], atol=1e-3, rtol=0)


@needs_gpu
def test_on_a_gpu_a_batch_that_does_not_fit_is_split():
    device = torch.device("cuda")
    model = small_model(14, feed_forward=1 << 16).to(device)
    update = ShuffledBatches(copy_task(4000), 30_000, 1, 1, device).update(0, 0)
    step = Step(supervised(model, Training(), 1e-4), torch.float32)
    torch.cuda.set_per_process_memory_fraction(2**31 / torch.cuda.mem_get_info()[1])
    try:
        assert step(update, 1, [0])["loss"].isfinite()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert step.parts > 1


@needs_gpu
def test_on_a_gpu_the_search_is_the_cpus():
    pairs, request = with_images(), Request(Decoding())
    found = [
        translate_ids([Member(small_model(14, 6).to(device), pairs.images)], pairs.source, request)
        for device in ("cpu", "cuda")
    ]
    assert np.mean([a[0].tokens == b[0].tokens for a, b in zip(*found, strict=True)]) > 0.98
