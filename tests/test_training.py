import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from support import CPU, batches_of, small_model
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_ids
from uvr_nmt.errors import UserError
from uvr_nmt.settings import Decoding, Model, Training
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS
from uvr_nmt.training import loop
from uvr_nmt.training.batches import Pairs
from uvr_nmt.training.checkpoints import Checkpoints
from uvr_nmt.training.loss import smoothed_cross_entropy
from uvr_nmt.training.muon import Muon
from uvr_nmt.training.objective import mean_loss, translation_loss, translation_objective
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.training.step import Objective, Step, Update
from uvr_nmt.util.devices import pick_dtype


def copy_task(count, seed=0):
    random = np.random.default_rng(seed)
    text = [[*random.integers(4, 14, random.integers(1, 7)).tolist(), EOS] for _ in range(count)]
    return Pairs(Sequences.of(text), Sequences.of(text), None, EOS)


def fit(folder, model, *, bleus=None, on_update=lambda progress: None, dtype=torch.float32, **how):
    """Train on the copy task. `bleus` scripts the dev BLEU of each validation."""
    settings = Training(**{"batch_tokens": 300, "choose_by": "bleu"} | how)
    batches = batches_of(copy_task(600), settings.batch_tokens, settings.accumulate, 1, CPU)
    schedule = Schedule.of(settings, Model(), batches.updates_per_epoch)

    def validate(progress):
        return {"dev_bleu": next(bleus) if bleus else 0, "dev_loss": mean_loss(model, DEV, 300)}

    return loop.train(
        translation_objective(model, settings, schedule.peak),
        batches,
        validate,
        settings=settings,
        schedule=schedule,
        seed=1,
        dtype=dtype,
        checkpoints=Checkpoints(folder),
        on_update=on_update,
    )


DEV = copy_task(50, seed=1)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach().clone()


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize(("tokens", "vocabulary"), [(1, 5), (1100, 9000)])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2), (torch.float16, 2e-3)]
)
def test_the_fused_loss_equals_torchs(smoothing, tokens, vocabulary, dtype, tolerance):
    torch.manual_seed(0)
    inputs = torch.randn(tokens, 8, requires_grad=True), torch.randn(vocabulary, 8).requires_grad_()
    targets = torch.randint(vocabulary, (tokens,))
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        ours = smoothed_cross_entropy(*inputs, targets, smoothing)
    theirs = F.cross_entropy(F.linear(*inputs), targets, reduction="sum", label_smoothing=smoothing)
    assert ours.item() == pytest.approx(theirs.item(), rel=tolerance)
    for a, b in zip(
        *(torch.autograd.grad(3 * loss, inputs) for loss in (ours, theirs)), strict=True
    ):
        assert (a - b).norm() < tolerance * b.norm()


@pytest.mark.parametrize(("tokens", "vocabulary"), [(1, 5), (600, 8100)])  # odd chunks, if uncut
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)])
def test_r_drop_is_the_papers_loss(tokens, vocabulary, dtype, tolerance):
    torch.manual_seed(0)
    inputs = (
        torch.randn(2 * tokens, 8).requires_grad_(),
        torch.randn(vocabulary, 8).requires_grad_(),
    )
    targets = torch.randint(vocabulary, (tokens,)).repeat_interleave(2)
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        ours = smoothed_cross_entropy(*inputs, targets, 0.1, r_drop=5)
    logs = F.linear(*inputs).log_softmax(1)
    p, q = logs[::2], logs[1::2]
    kl = sum(F.kl_div(a, b, reduction="sum", log_target=True) for a, b in ((p, q), (q, p)))
    theirs = F.cross_entropy(logs, targets, reduction="sum", label_smoothing=0.1) + 5 / 2 * kl
    assert ours.item() == pytest.approx(theirs.item(), rel=tolerance)
    for a, b in zip(*(torch.autograd.grad(loss, inputs) for loss in (ours, theirs)), strict=True):
        assert (a - b).norm() < tolerance * b.norm()


def test_r_drop_adds_only_what_dropout_causes():
    model, batch = small_model(14, dropout=0.3), DEV.batch(np.arange(20), CPU)
    plain = translation_loss(model, batch, 0.1).item()
    assert translation_loss(model, batch, 0.1, r_drop=50).item() == pytest.approx(plain, rel=1e-5)
    assert translation_loss(model.train(), batch, 0.1, r_drop=50).item() > 1.5 * plain


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_muon_is_torchs(dtype):
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("needs torch 2.9, which has a Muon of its own")
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(16, 16), (32, 16), (16, 32), (16, 16)]]
    ours, theirs = ([x.clone().requires_grad_() for x in start] for _ in range(2))
    reference = torch.optim.Muon(theirs, 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    optimisers = Muon(ours, 0.01, 0.1, dtype), reference
    for _ in range(5):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for a, b, first in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.05 * (b - first).norm()  # torch's rounds to bf16


@given(
    lengths=st.lists(st.tuples(st.integers(1, 300), st.integers(1, 300)), min_size=1, max_size=40),
    tokens=st.integers(1, 900),
    accumulate=st.integers(1, 3),
)
def test_an_epoch_has_each_pair_once_within_the_token_limit(lengths, tokens, accumulate):
    source, target = (
        Sequences.of([[4 + row] * pair[side] for row, pair in enumerate(lengths)])
        for side in (0, 1)
    )
    batches = batches_of(Pairs(source, target, None, EOS), tokens, accumulate, 1, CPU)
    updates = [batches.update(position) for position in range(batches.updates_per_epoch)]
    seen = [
        row - 4 for update in updates for b in update.batches for row in b.source[:, 0].tolist()
    ]
    assert sorted(seen) == list(range(len(lengths)))
    for batch in (batch for update in updates for batch in update.batches):
        assert (
            len(batch.source) == 1
            or max(batch.source.numel(), batch.decoder_input.numel()) <= tokens
        )


def test_batches_are_a_function_of_seed_epoch_and_position():
    def batch(seed, epoch, position, batches=None):
        batches = batches or batches_of(copy_task(600), 100, 1, seed, CPU)
        return [
            part.source.tolist()
            for part in batches.update(epoch * batches.updates_per_epoch + position).batches
        ]

    used = batches_of(copy_task(600), 100, 1, 1, CPU)
    assert batch(1, 0, 3, used) != batch(1, 1, 3, used) == batch(1, 1, 3) != batch(2, 1, 3)


@pytest.mark.parametrize("rows_that_fit", [30, 4])
def test_accumulated_or_split_batches_give_the_gradient_of_their_union(rows_that_fit):
    pairs, rows = copy_task(30), np.arange(30)
    model = small_model(dropout=0)
    whole = pairs.batch(rows, CPU)
    gradient = torch.autograd.grad(translation_loss(model, whole, 0.1), list(model.parameters()))
    expected = weights(model) - torch.cat([g.flatten() for g in gradient]) / whole.tokens

    sgd = torch.optim.SGD(model.parameters(), lr=2)

    def losses(batch):
        if len(batch.source) > rows_that_fit:
            raise torch.OutOfMemoryError
        return {"loss": translation_loss(model, batch, 0.1)}

    objective = Objective(model, [sgd], losses)
    parts = [pairs.batch(part, CPU) for part in np.split(rows, [2, 20])]
    Step(objective, torch.float32)(Update(parts, whole.tokens), rate_factor=0.5, seed=[1])
    torch.testing.assert_close(weights(model), expected)


def test_inverse_sqrt_is_vaswanis_schedule():
    peak = (512 * 4000) ** -0.5
    settings = Training(max_epochs=15, schedule="inverse_sqrt", warmup=4000, learning_rate=peak)
    for update in (1, 100, 4000, 9000):
        expected = 512**-0.5 * min(update**-0.5, update * 4000**-1.5)
        assert Schedule.of(settings, Model(), 1000).rate(update) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("training", "size", "fine_tuning", "optimiser"),
    [
        ({}, "tiny", False, "muon"),
        ({"max_epochs": 9}, "tiny", False, "adam"),
        ({"max_epochs": 9, "optimiser": "muon"}, "tiny", False, "muon"),
        ({}, "base", False, "adam"),
        ({}, "tiny", True, "adam"),
    ],
)
def test_muon_is_the_default_only_where_it_is_known_to_help(training, size, fine_tuning, optimiser):
    assert (
        Schedule.of(
            Training(**{"max_epochs": 15} | training), Model(size=size), 100, fine_tuning
        ).optimiser
        == optimiser
    )


def test_linear_decay_ends_with_training():
    schedule = Schedule.of(Training(max_epochs=2, learning_rate=1), Model(), updates_per_epoch=3)
    assert [schedule.rate(u) for u in range(1, 7)] == pytest.approx([0.5, 1, 0.8, 0.6, 0.4, 0.2])


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_a_copy_task_is_learned(tmp_path, norm):
    model = small_model(14, norm=norm, width=32, heads=4, layers=1, dropout=0)
    fit(tmp_path, model, max_updates=500, validate_every=250, dtype=pick_dtype("auto", CPU))
    outputs = translate_ids([Member(model)], DEV.source, Request(Decoding()))
    correct = [a[0].tokens == b[:-1] for a, b in zip(outputs, DEV.target.tolist(), strict=True)]
    assert np.mean(correct) >= 0.9


@pytest.mark.parametrize(
    ("cut_at", "save_every", "dtype"),
    [(13, 300, torch.float32), (7, 0, torch.float32), (13, 300, torch.float16)],
)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(
    tmp_path, monkeypatch, cut_at, save_every, dtype
):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", save_every)
    how = {
        "max_updates": 24,
        "validate_every": 5,
        "average_last": 4,
        "accumulate": 3,
        "optimiser": "muon",  # with Adam for the rest
        "dtype": dtype,
    }
    unbroken = small_model(14)
    expected = fit(tmp_path / "a", unbroken, **how)

    def cut(progress):
        if progress.updates == cut_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "b", small_model(14), on_update=cut, **how)
    resumed, made = small_model(14, seed=5), []
    actual = fit(tmp_path / "b", resumed, on_update=lambda p: made.append(p.updates), **how)
    assert made[0] == (8 if save_every == 0 else 11)
    assert torch.equal(weights(resumed), weights(unbroken))
    assert [row["loss"] for row in actual.curve] == [row["loss"] for row in expected.curve]


@pytest.mark.parametrize(("average_last", "chosen"), [(None, [2]), (3, [3, 4, 5])])
def test_early_stopping_and_the_choice_of_weights(tmp_path, average_last, chosen):
    model, history = small_model(14), {}
    progress = fit(
        tmp_path,
        model,
        bleus=iter([1, 9, 5, 8, 7, 99]),
        on_update=lambda progress: history.update({progress.updates: weights(model)}),
        max_updates=10,
        validate_every=1,
        patience=3,
        average_last=average_last,
    )
    assert progress.updates == 5
    torch.testing.assert_close(weights(model), torch.stack([history[u] for u in chosen]).mean(0))
    assert len(list(tmp_path.glob("update-*"))) == len(chosen)


def test_divergence_stops_training_and_keeps_the_last_good_state(tmp_path):
    model = small_model(14)

    def spoil(progress):
        if progress.updates == 3:
            model.embedding.weight.data[5] = torch.nan

    with pytest.raises(UserError, match="not finite by update 4"):
        fit(tmp_path, model, on_update=spoil, max_updates=10, validate_every=2)
    assert Checkpoints(tmp_path).resume({"model": model}).updates == 2
    assert weights(model).isfinite().all()


@pytest.mark.parametrize(
    ("flags", "dtype"), [({"avx2", "avx512f"}, torch.float32), ({"avx512_bf16"}, torch.bfloat16)]
)
def test_cpu_precision_follows_capability(monkeypatch, flags, dtype):
    monkeypatch.setattr("uvr_nmt.util.devices.processor_flags", lambda: flags)
    assert pick_dtype("auto", CPU) == dtype


@pytest.mark.parametrize(("native", "dtype"), [(False, torch.float16), (True, torch.bfloat16)])
def test_gpu_precision_ignores_emulated_bf16(monkeypatch, native, dtype):
    monkeypatch.setattr(
        torch.cuda,
        "is_bf16_supported",
        lambda including_emulation=True: native or including_emulation,
    )
    assert pick_dtype("auto", torch.device("cuda")) == dtype
