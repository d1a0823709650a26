"""What users do with a finished model."""

import json
import select
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from support import read_tsv, uvr
from uvr_nmt import Translator, UserError
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

SENTENCE = "The child sees the red circle at school."
ODD = st.sampled_from(
    ["\t", "@@", "<unk>", "&amp;", "\r", "\x85", "\u2028", "👩‍🔬", "child ", "␛a;"]
)


@pytest.fixture(scope="module")
def vr(finished):
    return Translator.load(finished.model("vr"))


@settings(max_examples=60)
@given(st.lists(st.lists(st.text(st.characters()) | ODD, max_size=4).map("".join), max_size=4))
def test_any_line_gives_exactly_one_line(vr, lines):
    outputs = vr.translate(lines)
    assert len(outputs) == len(lines)
    for line, output in zip(lines, outputs, strict=True):
        assert len(f"{output}\n".encode().decode().splitlines()) == 1
        assert "<unk>" not in output or "<" in line
        assert output or not any(map(str.isalnum, line))


def test_what_the_model_never_saw_is_carried_over(vr):
    (plain,) = vr.translate([SENTENCE])
    assert vr.translate([f"👩‍🔬 {SENTENCE} 東京", "@@ 42"]) == [f"👩‍🔬 {plain} 東京", "@@ 42"]


def test_a_line_of_5000_words_is_translated_in_full(finished):
    translator = Translator.load(finished.model("text"))
    other = "My sister hides the blue cross by the river."
    expected = " ".join(translator.translate([SENTENCE, other]) * 300)
    assert translator.translate([f"{SENTENCE} {other} " * 300]) == [expected]
    assert len(translator.translate(["the red circle " * 1700])[0].split()) > 1000


def test_a_line_is_answered_before_the_next_is_sent(finished):
    command = [Path(sys.executable).with_name("uvr"), "translate", finished.model("text")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        answers = []
        for line in (f"{SENTENCE}\nThe chi", "ld\n"):
            process.stdin.write(line.encode())
            assert select.select([process.stdout], [], [], 120)[0]
            answers.append(process.stdout.readline().decode().rstrip())
    assert answers == Translator.load(finished.model("text")).translate([SENTENCE, "The child"])


def test_n_best_scores_are_those_of_the_pairs(finished, tmp_path):
    models = [finished.model("text"), finished.model("vr")]
    output = uvr(
        "translate", *models, "--n-best", 4, "--length-penalty", 0, stdin=f"{SENTENCE}\n\n"
    ).stdout
    best, empty = map(json.loads, output.splitlines())
    scores = [entry["score"] for entry in best]
    assert (len(best), scores, empty[0]["text"]) == (4, sorted(scores, reverse=True), "")
    write_lines(tmp_path / "en", [SENTENCE])
    write_lines(tmp_path / "de", [best[0]["text"]])
    scored = uvr("score-pairs", *models, "--source", "en", "--target", "de", cwd=tmp_path).stdout
    assert json.loads(scored)["log_probability"] == pytest.approx(scores[0], abs=1e-3)


def test_an_ensemble_needs_one_vocabulary(finished, project):
    project.only_text().config |= {"bpe": {"merges": 9}, "training": {"max_updates": 1}}
    project.config["tokenising"] = {"lowercase": True}
    (job,) = project.run_here("train")
    with pytest.raises(UserError, match="cannot be an ensemble"):
        Translator.load([finished.model("text"), job.out / "model"])
    shouted, quiet = Translator.load(job.out / "model").n_best(
        [SENTENCE.upper(), SENTENCE.lower()], 1
    )
    assert shouted == quiet


def test_loading_a_model_leaves_its_hosts_allocator_alone(finished, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", lambda *_: pytest.fail("it reached for glibc"))
    assert Translator.load(finished.model("text"), precision="fp32").source_language == "en"


def test_fine_tuning_starts_from_the_model_and_can_be_averaged_with_it(finished, project, tmp_path):
    parent = finished.model("text")
    for split in ("train", "dev"):
        project.edit(
            f"{split}.de", lambda lines: [line.replace("Das Kind", "Ein Nachbar") for line in lines]
        )
    project.only_text().config |= {"start_from": str(parent), "model": {}, "bpe": {"merges": 5}}
    project.config["training"] |= {"max_updates": 60, "validate_every": 20, "learning_rate": 0.003}
    (job,) = project.run_here("train")
    child = job.out / "model"
    curve = read_tsv(child / "learning_curve.tsv")
    assert [row["update"] for row in curve] == ["20", "40", "60"]
    assert float(curve[0]["loss"]) < float(read_tsv(parent / "learning_curve.tsv")[0]["loss"]) - 1
    assert list(read_lines(child / "subwords/bpe.codes")) == list(
        read_lines(parent / "subwords/bpe.codes")
    )
    assert Translator.load(child).translate([SENTENCE])[0].startswith("Ein Nachbar")

    assert uvr("average", parent, child, "--out", tmp_path / "mean").returncode == 0
    a, b, mean = (load_file(f / "model.safetensors") for f in (parent, child, tmp_path / "mean"))
    torch.testing.assert_close(mean, {name: (a[name] + b[name]) / 2 for name in a})
    assert (
        "shape or vocabulary"
        in uvr("average", parent, finished.model("vr"), "--out", tmp_path / "x").stderr
    )
