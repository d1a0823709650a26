"""Both tests, against worked examples and sacreBLEU's own command."""

import json
import subprocess
import sys
from math import comb

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.significance import PairedTest

from support import uvr
from uvr_nmt.evaluation.scores import bleu_of, bleu_statistics, standard_bleu
from uvr_nmt.evaluation.significance import compare, sign_test, wins_and_losses
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

REFERENCE, FLAWED = "a b c d e f", "a b c d e x"


def statistics(hypotheses, references):
    return bleu_statistics(standard_bleu(False, ""), hypotheses, references)


def compare_counts(better, worse, tied):
    ours = [REFERENCE] * better + [FLAWED] * (worse + tied)
    theirs = [FLAWED] * better + [REFERENCE] * worse + [FLAWED] * tied
    return compare(*(statistics(each, [REFERENCE] * len(ours)) for each in (ours, theirs)), bleu_of)


def test_the_sign_test_on_a_worked_example():
    # Of ten fair tosses, nine or more fall one way in 2 × (1 + 10) of 1,024 cases.
    found = compare_counts(better=9, worse=1, tied=5)
    assert (found.better, found.worse) == (9, 1)
    assert found.sign_test_p == pytest.approx(22 / 1024)


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_sign_test_is_the_binomial_tail(better, worse):
    tail = sum(comb(better + worse, k) for k in range(min(better, worse) + 1))
    assert sign_test(better, worse) == pytest.approx(min(1, 2 * tail / 2 ** (better + worse)))


@given(st.lists(st.tuples(*[st.text("ab ", min_size=1, max_size=14)] * 3), min_size=1, max_size=5))
def test_a_sentence_is_judged_by_swapping_it_into_the_baseline(rows):
    ours, theirs, references = map(list, zip(*rows, strict=True))
    before = sacrebleu.corpus_bleu(theirs, [references]).score
    swapped = [
        sacrebleu.corpus_bleu([*theirs[:i], line, *theirs[i + 1 :]], [references]).score
        for i, line in enumerate(ours)
    ]
    expected = sum(x > before for x in swapped), sum(x < before for x in swapped)
    found = wins_and_losses(statistics(ours, references), statistics(theirs, references), bleu_of)
    assert found == expected


@pytest.mark.parametrize(
    ("better", "worse", "mark"), [(6, 4, ""), (9, 1, "+"), (30, 1, "++"), (1, 30, "")]
)
def test_only_a_significant_gain_is_marked(better, worse, mark):
    assert compare_counts(better, worse, tied=5).mark == mark


def test_equal_systems_do_not_differ():
    found = compare_counts(0, 0, tied=20)
    assert (found.sign_test_p, found.bootstrap_p, found.mark) == (1, 1, "")


@pytest.mark.parametrize(("sentences", "references"), [(201, ["ref"]), (120, ["ref", "ref2"])])
def test_the_bootstrap_is_sacrebleus(tmp_path, sentences, references):
    random = np.random.default_rng(sentences)
    truth = [random.integers(50, size=random.integers(5, 20)) for _ in range(sentences)]
    for name, errors in {"ref": 0, "ref2": 0.1, "ours": 0.2, "theirs": 0.22}.items():
        lines = (np.where(random.random(len(x)) < errors, 99, x) for x in truth)
        write_lines(tmp_path / name, (" ".join(f"w{word}" for word in line) for line in lines))
    command = [*references, "-i", "theirs", "ours", "-m", "bleu", "--paired-bs", "-f", "json"]
    printed = subprocess.check_output([sys.executable, "-m", "sacrebleu", *command], cwd=tmp_path)
    baseline, system = (row["BLEU"] for row in json.loads(printed))

    options = ["ours", "--baseline", "theirs", *(f"--ref={name}" for name in references)]
    found = json.loads(uvr("score", *options, "--json", cwd=tmp_path).stdout)
    assert 0.002 < system["p_value"] < 0.4
    assert found["bootstrap_p"] == system["p_value"]
    assert found["baseline_bleu"] == pytest.approx(baseline["score"])
    # sacreBLEU's command cannot write this test's result as JSON.
    ours, theirs, *wanted = (
        list(read_lines(tmp_path / x)) for x in ("ours", "theirs", *references)
    )
    metrics = {"chrf": sacrebleu.CHRF(references=wanted)}
    _, results = PairedTest([("a", theirs), ("b", ours)], metrics, None, "bs")()
    assert found["chrf_bootstrap_p"] == results["chrF2"][1].p_value
    assert found["chrf"] == pytest.approx(results["chrF2"][1].score)
    command = [*references, "-i", "ours", "-m", "chrf", "--chrf-word-order", "2", "-b", "-w", "4"]
    printed = subprocess.check_output([sys.executable, "-m", "sacrebleu", *command], cwd=tmp_path)
    assert found["chrfpp"] == pytest.approx(float(printed), abs=1e-4)
    assert f"p = {system['p_value']:.3g}" in uvr("score", *options, cwd=tmp_path).stdout
