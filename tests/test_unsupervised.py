import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support import read_tsv, resolve, run_job, run_rule, stage_command, uvr
from test_search import plain_search, search
from uvr_nmt import Translator, UserError
from uvr_nmt.bilingual.trigrams import DISCOUNT, learn_trigrams, log_probability
from uvr_nmt.config import merge
from uvr_nmt.corpora import invented
from uvr_nmt.evaluation.round_trip import criterion, round_trip
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.discriminator import Discriminator
from uvr_nmt.models.lstm import AttentionLstm
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.settings import Model
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import BOS, EOS
from uvr_nmt.text.vocabulary import WordVocabulary
from uvr_nmt.training import loop, objective
from uvr_nmt.training.noise import add_noise
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines

QUICK = {
    "name": "x",
    "model": {"layers": 1, "width": 32, "feed_forward": 64, "dropout": 0.05},
    "training": {"max_updates": 300, "batch_tokens": 600, "learning_rate": 0.01},
    "unsupervised": {"iterations": 2},
    "cleaning": {"keep_overlap": True},
}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    invented.generate(folder, test_pairs=60)
    return folder


def plan_for(folder, corpus=None, system="unsupervised", **change):
    corpus = corpus or {"monolingual": {code: folder / f"text.{code}" for code in ("en", "qaa")}}
    config = {"corpora": {"c": corpus}, "experiments": [{"corpus": "c", "systems": [system]}]}
    return make_plan(resolve(merge(QUICK, config, {"results_dir": folder / "results"}, change)))


def weights(plan):
    (job,) = run_rule(plan, "train")
    return (job.out / "model/model.safetensors").read_bytes()


def test_two_files_give_one_model_for_both_directions(text):
    (job,) = run_rule(plan_for(text), "publish_model")
    english, other = (list(read_lines(text / f"pairs.{code}")) for code in ("en", "qaa"))
    for to, sources, expected in (("qaa", english, other), ("en", other, english)):
        found = uvr("translate", job.out, "--to", to, stdin="\n".join(sources)).stdout.splitlines()
        assert np.mean([a == b for a, b in zip(found, expected, strict=True)]) > 0.3
    assert "into qaa or en. Say which" in uvr("translate", job.out, stdin="a").stderr
    (output,) = Translator.load(job.out, to="qaa").translate(["the fox sees the aardvark."])
    assert "aardvark" in output
    assert "<unk>" not in output
    trip = read_json(job.out / "round_trip.json")["en"]
    assert trip["round_trip_bleu"] > 40
    assert 0 < trip["copy_rate"] < 0.2  # names are the same in both
    assert len(trip["samples"]) == 5


def test_each_step_is_scored_and_the_teacher_beats_word_by_word(text):
    tests = {"t": {"source": text / "pairs.en", "target": text / "pairs.qaa"}}
    plan = plan_for(text, corpora={"c": {"tests": tests}}, score_steps=True)
    (job,) = run_rule(plan, "scores")
    bleu = {(row["system"], row["direction"]): float(row["bleu"]) for row in read_tsv(job.table)}
    assert len(bleu) == 10
    for direction in ("en-qaa", "qaa-en"):
        assert (
            bleu["unsupervised+teacher", direction]
            > bleu["unsupervised+word_by_word", direction] + 10
        )


def test_the_papers_method_resumes_exactly_and_has_all_its_losses(text, monkeypatch):
    monkeypatch.setattr(objective, "DISCRIMINATOR_WIDTH", 16)
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    small = {"extends": "unsupervised_paper", "model": {"layers": 2, "width": 32}}
    shorter = {"model": {"feed_forward": None}, "training": {"max_updates": 12}}
    plan = plan_for(text, system="p", systems={"p": small}, **shorter)
    expected, (job,) = weights(plan), plan.jobs["train"].values()
    curve = read_tsv(job.out / "model/learning_curve.tsv")
    assert len(curve) == 3
    assert all(float(curve[-1][name]) > 0 for name in ("denoising", "translation", "adversarial"))

    shutil.rmtree(job.out)
    save = loop.Checkpoints.save

    def cut(self, progress, parts):
        save(self, progress, parts)
        if progress.updates == 6:  # amid back-translations that an earlier model made
            raise KeyboardInterrupt

    monkeypatch.setattr(loop.Checkpoints, "save", cut)
    with pytest.raises(KeyboardInterrupt):
        weights(plan)
    assert weights(plan) == expected


def test_two_processes_accumulate_the_unsupervised_updates_of_one(text):
    how = {"max_updates": 4, "accumulate": 2, "precision": "fp32", "learning_rate": 1e-4}
    curves = []
    for processes in (1, 2):
        plan = plan_for(text, processes=processes, training=how, model={"dropout": 0})
        (job,) = plan.jobs["train"].values()
        run_job(plan, job, only_needs=True)
        result = subprocess.run(stage_command(job), capture_output=True, text=True)
        assert f"in {processes} process" in result.stderr
        curves.append(read_tsv(job.model / "learning_curve.tsv"))
    for one, two in zip(*curves, strict=True):  # the second is from back-translations
        assert one["tokens"] == two["tokens"]
        assert float(one["translation"]) == pytest.approx(float(two["translation"]), rel=1e-3)


def test_no_parallel_text_reaches_the_weights(tmp_path):
    invented.generate(tmp_path, sentences=1, test_pairs=16_000)
    write_lines(tmp_path / "images", (f"{n // 4}.jpg" for n in range(16_000)))
    sides = {"source": tmp_path / "pairs.en", "target": tmp_path / "pairs.qaa"}
    corpus = {"source": "en", "target": "qaa", "train": sides | {"image_ids": tmp_path / "images"}}
    corpus |= {"dev": sides, "tests": {"t": sides}}
    plan = plan_for(tmp_path, corpus, training={"max_updates": 6})
    expected = weights(plan)
    halves = [set(read_lines(job.out / "photos.txt")) for job in plan.jobs["monolingual"].values()]
    assert (len(halves[0]), len(halves[1]), halves[0] & halves[1]) == (2000, 2000, set())

    for path, own in zip(sides.values(), halves, strict=True):  # these are the references too
        lines = zip(list(read_lines(path)), read_lines(tmp_path / "images"), strict=True)
        write_lines(path, (line if photo in own else "spoiled" for line, photo in lines))
    spoiled = plan_for(tmp_path, corpus, training={"max_updates": 6})
    assert spoiled.jobs["train"].keys() != plan.jobs["train"].keys()
    assert weights(spoiled) == expected


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines, random: lines[:300], r"text\.qaa: too little text"),
        (
            lambda lines, random: [
                " ".join(row)
                for row in random.permutation(" ".join(lines).split())[:40_000].reshape(-1, 5)
            ],
            "alignment .* failed.*more text",
        ),
    ],
)
def test_bad_text_stops_before_training(text, tmp_path, spoil, message):
    shutil.copy(text / "text.en", tmp_path)
    write_lines(
        tmp_path / "text.qaa", spoil(list(read_lines(text / "text.qaa")), np.random.default_rng(0))
    )
    with pytest.raises(UserError, match=message):
        weights(plan_for(tmp_path))
    assert not (tmp_path / "results/x/work/train").exists()


@given(
    st.lists(st.integers(0, 30), min_size=1, max_size=5),
    st.sampled_from([0, 0.1, 0.9]),
    st.integers(0, 3),
)
def test_noise_drops_and_moves_words_within_its_limits(lengths, drop, reach):
    clean = [[*range(4, 4 + n), EOS] for n in lengths]
    noisy = add_noise(Sequences.of(clean), drop, reach, np.random.default_rng(lengths)).tolist()
    for before, (*words, end) in zip(clean, noisy, strict=True):
        assert (end, bool(words)) == (EOS, len(before) > 1)
        assert set(words) <= set(before) if drop else sorted(words) == before[:-1]
        assert all(abs(sorted(words).index(word) - i) <= reach for i, word in enumerate(words))


def test_noise_drops_its_share():
    noisy = add_noise(Sequences.of([[*range(4, 24), EOS]] * 2000), 0.1, 3, np.random.default_rng(0))
    assert noisy.lengths().mean() == pytest.approx(19, abs=0.1)


def test_trigrams_are_kneser_ney():
    random = np.random.default_rng(0)
    sentences = [[*random.integers(4, 9, random.integers(1, 6)).tolist(), EOS] for _ in range(25)]
    model = learn_trigrams(Sequences.of(sentences), 10)
    three = Counter(t for s in sentences for t in zip([BOS, BOS, *s], [BOS, *s], s, strict=False))
    two = Counter(triple[1:] for triple in three)
    one = Counter(pair[1] for pair in two)

    def smoothed(counts, context, word, lower):
        seen = {key[-1]: n for key, n in counts.items() if key[:-1] == context}
        spare = max(seen.get(word, 0) - DISCOUNT, 0) + DISCOUNT * len(seen) * lower
        return spare / sum(seen.values()) if seen else lower

    for a, b in [(BOS, BOS), (BOS, 5), (4, 5), (9, 6), (9, 9)]:
        lower = [smoothed(two, (b,), c, (one[c] + 0.1) / (len(two) + 1)) for c in range(10)]
        ours = np.exp([log_probability(model, a, b, c) for c in range(10)])
        assert ours == pytest.approx(
            [smoothed(three, (a, b), c, lower[c]) for c in range(10)], rel=1e-4
        )
        assert ours.sum() == pytest.approx(1, rel=1e-4)


@torch.no_grad()
def test_the_lstms_batched_search_equals_the_plain_one():
    torch.manual_seed(0)
    model = AttentionLstm(Architecture.of(Model(layers=2, width=16), 12)).double().eval()
    sources, limits = [[4, 9, 5, 6], [7], [8, 5]], [6, 2, 4]
    for source, limit, found in zip(
        sources, limits, search(model, sources, 3, limits, 1), strict=True
    ):
        expected = plain_search(model, source, 3, limit, 1)
        assert [h.tokens for h in found] == [tokens for _, tokens in expected]
        assert [h.score for h in found] == pytest.approx([score for score, _ in expected])


def test_each_adversarial_loss_trains_only_its_own_side():
    discriminator, states = Discriminator(4, 8, 2), torch.randn(5, 4, requires_grad=True)
    leaves = [states, discriminator.layers[0].weight]
    for loss, trained in (
        (discriminator.loss, [False, True]),
        (discriminator.fooling_loss, [True, False]),
    ):
        gradients = torch.autograd.grad(loss(states, torch.ones(5)), leaves, allow_unused=True)
        assert [gradient is not None for gradient in gradients] == trained
    assert discriminator.fooling_loss(states, torch.ones(5)) == discriminator.loss(
        states, torch.zeros(5)
    )


def test_a_model_that_copies_wins_the_round_trip_but_is_not_chosen():
    same, other = (
        WordVocabulary(dict.fromkeys("abcde", 1)),
        WordVocabulary(dict.fromkeys("vwxyz", 1)),
    )
    text = Sequences.of([[4, 5, 6, 7, 8, EOS]])
    copying, honest = (
        criterion({"a": round_trip(lambda _, x: x, 0, text, vocabularies)})
        for vocabularies in ([same, same], [same, other])
    )
    assert (copying["round_trip_bleu"], copying["dev_bleu"]) == (pytest.approx(100), 0)
    assert honest["dev_bleu"] == pytest.approx(100)
