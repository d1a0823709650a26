"""The GPU's code: as far as a CPU can run it, and on a GPU where there is one."""

import multiprocessing
import os
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist

from support import CPU, batches_of, small_model
from test_training import copy_task, weights
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_ids
from uvr_nmt.errors import UserError
from uvr_nmt.interop.fairseq import engine
from uvr_nmt.model_folder.contents import new_model
from uvr_nmt.models.operations import attend
from uvr_nmt.models.seq2seq import SentenceImages
from uvr_nmt.settings import Decoding, Training
from uvr_nmt.training.batches import Pairs
from uvr_nmt.training.objective import target_loss, translation_loss, translation_objective
from uvr_nmt.training.process_group import ProcessGroup
from uvr_nmt.training.step import Objective, Step, compile_layers, needs_loss_scaling
from uvr_nmt.util import gpus
from uvr_nmt.util.devices import pick_device, pick_dtype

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
    plain, ahead = (batches_of(copy_task(60), 100, 1, 1, prefetch=x) for x in (False, True))
    n = plain.updates_per_epoch
    for number in [*range(2 * n), 1]:
        a, b = (each.update(number).batches[0] for each in (plain, ahead))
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


def test_a_gpus_lock_is_open_to_other_users_whatever_the_umask(tmp_path):
    before = os.umask(0o077)
    try:
        with gpus.claim(["a"], 1, tmp_path):
            assert (tmp_path / "uvr-nmt-gpu-a").stat().st_mode & 0o555 == 0o555
    finally:
        assert os.umask(before) == 0o077


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """It installs a stand-in for nvidia-smi, which lists a GPU that torch does not see."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = subprocess.run

    def install(listed):
        def answer(command, **options):
            return run(["echo", listed] if command[0] == "nvidia-smi" else command, **options)

        monkeypatch.setattr(subprocess, "run", answer)

    return install


def test_sges_granted_gpus_are_the_only_visible_ones(driver):
    os.environ["SGE_HGR_gpu"] = "gpu1 gpu3"  # noqa: SIM112
    driver("Tesla T4, 470.1")
    with pytest.raises(UserError):
        pick_device("cuda")
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "1,3"


@pytest.mark.parametrize(
    ("listed", "cuda", "advice"),
    [
        ("NVIDIA A100, 550.54", "13.0", "needs driver 580 or later, not 550.54"),
        ("NVIDIA A100, 590.1", None, "a build for CPUs"),
        ("Tesla V100, 590.1", "13.0", "Install one for CUDA 12.6"),
    ],
)
def test_a_gpu_that_torch_cannot_use_stops_the_work(driver, monkeypatch, listed, cuda, advice):
    driver(listed)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    if "V100" in listed:
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120"])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (7, 0))
    with pytest.raises(UserError, match=advice):
        pick_device("auto")
    assert pick_device("cpu") == CPU
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert pick_device("auto") == CPU


def test_fairseq_without_the_gpu_stops_too(driver, tmp_path):
    driver("NVIDIA A100, 590.1")
    (python := tmp_path / "python").write_text("#!/bin/sh\necho 2.10.0 -\nexit 1\n")
    python.chmod(0o755)
    with pytest.raises(UserError, match=r"PyTorch 2\.10\.0 cannot use it: it is a build for CPUs"):
        engine.check_gpu(python, "cuda:0")


def test_attention_off_the_cpu_never_takes_cudnn(monkeypatch):
    allowed = []

    def attention(query, *rest):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return query

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attention)
    x = torch.zeros(2, 3, 8, device="meta")
    attend(x[..., :4], x, x[..., :3] > 0, heads=2, p=0)
    assert allowed == [False]
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_a_search_step_copies_to_the_host_once(monkeypatch):
    calls = Counter()

    def counted(name, function):
        return lambda *arguments: (calls.update([name]), function(*arguments))[1]

    monkeypatch.setattr(torch.Tensor, "cpu", counted("copies", torch.Tensor.cpu))
    model = small_model(14).double()  # which has no kernels, like a model on a GPU
    model.advance = counted("steps", model.advance)
    translate_ids([Member(model)], copy_task(30).source, Request(Decoding()))
    assert calls["copies"] == calls["steps"] > 0


def test_a_failed_compilation_goes_on_eagerly_and_says_so(caplog):
    def no_header(graph, inputs):
        raise RuntimeError("Python.h: No such file")

    results = []
    torch.compiler.reset()
    for compiled in (False, True):
        model = small_model(14).double()
        if compiled:
            compile_layers(model, backend=no_header)
        objective = replace(translation_objective(model, Training(), 1e-3), compiled=compiled)
        update = batches_of(copy_task(60), 100, 1, 1, CPU).update(0)
        with torch.compiler.set_stance("default"):  # to put it back afterwards
            Step(objective, torch.float32)(update, 1, [0])
        results.append(weights(model))
    assert torch.equal(*results)
    assert "torch.compile failed" in caplog.text


def test_an_lstm_gets_loss_scaling_on_a_gpu():
    gpu, lstm = torch.device("cuda"), torch.nn.Sequential(torch.nn.LSTM(2, 2))
    assert needs_loss_scaling(lstm, torch.bfloat16, gpu)
    assert not needs_loss_scaling(lstm, torch.bfloat16, CPU)
    assert not needs_loss_scaling(small_model(), torch.bfloat16, gpu)


def short_of_memory(rank, meeting, image_width, results):
    """The second process has room for 12 sentences, and finds out in the backward pass."""
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    results.put(one_update(image_width, ProcessGroup(rank, 2), room=[99, 12][rank]))
    dist.destroy_process_group()


def one_update(image_width, group, room):
    model = small_model(14, image_width, dropout=0)

    def fail(gradient):
        raise torch.OutOfMemoryError

    def losses(batch):
        memory = model.encode(batch.source, batch.images)
        if len(batch.source) > room:
            memory.states.register_hook(fail)  # once the decoder has its gradients
        return {"loss": target_loss(model, memory, batch, 0.1)}

    step = Step(
        Objective(model, [torch.optim.SGD(model.parameters(), 1)], losses), torch.float32, group
    )
    batches = batches_of(with_images(), 300, 2, 1, CPU, group)
    for position in (0, 1):
        step(batches.update(position), 1, [position])
    return step.parts, weights(model).tolist()


@pytest.mark.parametrize("image_width", [None, 6], ids=["text", "vr"])
def test_one_of_two_processes_may_run_out_of_memory(tmp_path, image_width):
    spawn = multiprocessing.get_context("spawn")
    results = spawn.Queue()
    for rank in (0, 1):
        arguments = rank, tmp_path / "meeting", image_width, results
        spawn.Process(target=short_of_memory, args=arguments, daemon=True).start()
    (whole, first), (split, second) = sorted(results.get(timeout=120) for _ in range(2))
    assert whole == 1 < split
    assert first == second
    assert first == pytest.approx(one_update(image_width, ProcessGroup(), room=999)[1], abs=1e-5)


@needs_gpu
def test_on_a_gpu_an_lstm_learns_from_small_gradients():
    device = torch.device("cuda")
    model = new_model(replace(small_model(14).architecture, kind="lstm")).to(device)
    before = model.decoder.weight_hh_l0.clone()
    step = Step(
        translation_objective(model, Training(weight_decay=0), 1e-3), pick_dtype("auto", device)
    )
    batches = batches_of(copy_task(200), 300, 1, 1, device)
    for seed in range(20):
        update = batches.update(0)
        step(update._replace(tokens=1000 * update.tokens), 1, [seed])  # as in a huge batch
    assert (model.decoder.weight_hh_l0 != before).float().mean() > 0.9


@needs_gpu
def test_on_a_gpu_the_search_runs_no_cudnn_attention():
    members = [Member(small_model(14, width=128).to("cuda", torch.bfloat16))]
    with torch.profiler.profile() as profile:
        translate_ids(members, copy_task(30).source, Request(Decoding()))
    names = {event.name for event in profile.events() if "attention" in event.name}
    assert names
    assert not any("cudnn" in name for name in names)


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_on_a_gpu_a_step_is_the_cpus_and_never_waits(compiled):
    results = []
    for device in (CPU, torch.device("cuda")):
        model = small_model(14, image_width=6, dropout=0).to(device)
        if compiled and device != CPU:
            compile_layers(model)
        batches = batches_of(with_images(), 300, 2, 1, device)
        step = Step(translation_objective(model, Training(), 1e-4), pick_dtype("auto", device))
        step(batches.update(0), 1, [0])
        update = batches.update(0)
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
    update = batches_of(copy_task(4000), 30_000, 1, 1, device).update(0)
    step = Step(translation_objective(model, Training(), 1e-4), torch.float32)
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
