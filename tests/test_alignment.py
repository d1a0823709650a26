import json
import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

from support import uvr
from uvr_nmt.bilingual import csls, gan
from uvr_nmt.bilingual.alignment import align, evaluate
from uvr_nmt.bilingual.maps import procrustes
from uvr_nmt.bilingual.vectors import WordVectors, read_vectors
from uvr_nmt.errors import UserError
from uvr_nmt.settings import Alignment
from uvr_nmt.util.atomic import write_lines


def cloud(seed, words=400, width=12):
    """Lopsided clusters, as real vectors are."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(9, width))[random.geometric(0.25, words) % 9]
    return (centres + 0.6 * random.normal(size=(words, width))).astype(np.float32)


def named(prefix, matrix):
    return WordVectors([f"{prefix}{i}" for i in range(len(matrix))], matrix.astype(np.float32))


@pytest.fixture
def twins(tmp_path):
    """One cloud, and a noisy copy that is turned, in a slightly different order."""
    x, random = cloud(0), np.random.default_rng(1)
    z, order = (
        named("z", x @ ortho_group.rvs(12, random_state=1) + 0.05 * random.normal(size=x.shape)),
        np.argsort(np.arange(400) + random.uniform(0, 9, 400)),
    )
    write_lines(tmp_path / "seed", (f"x{i} z{i}" for i in range(30)))
    write_lines(tmp_path / "test", (f"x{i}\tz{i}" for i in range(200, 600)))
    return named("x", x), WordVectors([z.words[i] for i in order], z.matrix[order])


@given(rows=st.integers(11, 40), columns=st.integers(11, 40))
def test_blocked_csls_is_the_papers_formula(rows, columns):
    x, z = csls.unit(cloud(rows, rows)), csls.unit(cloud(columns + 99, columns))
    cosines = x @ z.T
    scores = (
        2 * cosines
        - np.sort(cosines, 1)[:, -10:].mean(1)[:, None]
        - np.sort(cosines, 0)[-10:].mean(0)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csls, "BLOCK", 1)
        patch.setattr(csls, "FEWEST_ROWS", 7)
        found = csls.csls_nearest(x, z)[1][:, 0]
    np.testing.assert_allclose(scores[np.arange(rows), found], scores.max(1), atol=1e-5)


def test_procrustes_is_scipys():
    x, z = cloud(1), cloud(2)
    pairs = np.arange(400).repeat(2).reshape(-1, 2)
    np.testing.assert_allclose(procrustes(x, z, pairs), orthogonal_procrustes(x, z)[0], atol=1e-3)


@pytest.mark.parametrize(
    ("method", "seeded"),
    [
        ("least-squares", True),
        ("procrustes", True),
        ("self-learning", True),
        ("self-learning", False),
    ],
)
def test_a_turned_copy_is_aligned(twins, tmp_path, method, seeded):
    aligned = align(*twins, Alignment(method=method), tmp_path / "seed" if seeded else None, 1)
    aligned.check()
    figures = evaluate(aligned, tmp_path / "test")
    assert figures["precision_at_1"] > 95
    assert figures["coverage"] == 50


def test_the_adversary_undoes_a_turn(monkeypatch):
    monkeypatch.setattr(gan, "HIDDEN", 64)
    x = csls.unit(cloud(3, width=3))
    turn = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]], np.float32)
    found = gan.adversarial_map(x, x @ turn, 900, 1, lambda step: None)
    assert np.abs(found - turn).max() < 0.3
    np.testing.assert_allclose(gan.refine(x, x @ turn, found), turn, atol=0.15)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (cloud(5), "failed.*more text.*small dictionary"),
        (cloud(5, width=9), "width 12, but the target's 9"),
    ],
)
def test_vectors_that_cannot_be_aligned_are_refused(other, message):
    with pytest.raises(UserError, match=message):
        align(named("x", cloud(4)), named("z", other), Alignment(), None, 1).check()


def test_each_kind_of_vector_file_reads_alike(tmp_path, caplog):
    from gensim.models import KeyedVectors

    theirs = KeyedVectors(12)
    theirs.add_vectors(["né", "NA", "a\xa0b", *map(str, range(27))], cloud(0, 30))
    theirs.save_word2vec_format(tmp_path / "fasttext.vec")
    theirs.save_word2vec_format(tmp_path / "word2vec.bin", binary=True)
    theirs.save_word2vec_format(tmp_path / "glove.txt", write_header=False)
    with (tmp_path / "glove.txt").open("a") as file:
        file.write("short 1 2\nNA" + " 1" * 12 + "\nbad" + " x" * 12 + "\n")
    with caplog.at_level(logging.WARNING):
        for path in tmp_path.iterdir():
            ours = read_vectors(path)
            assert ours.words == theirs.index_to_key
            np.testing.assert_array_equal(ours.matrix, theirs.vectors)
    assert "3 malformed or repeated lines are skipped, from line 31" in caplog.text
    assert read_vectors(tmp_path / "fasttext.vec", 2, also={"9"}).words == ["né", "NA", "9"]
    write_lines(tmp_path / "prose", ["These are no vectors"] * 30)
    with pytest.raises(UserError, match="prose, line 1: not word vectors"):
        read_vectors(tmp_path / "prose")


def test_real_vectors_align_as_well_as_with_vecmap(shared, tmp_path):
    vectors = (shared / f"vectors/word2vec.{code}.gz" for code in ("es", "en"))
    dictionary = shared / "muse/dictionaries/es-en.txt.gz"
    report = json.loads(
        uvr("align", *vectors, "--test-dictionary", dictionary, "--json", "--out", tmp_path).stdout
    )
    assert report["words_tested"] == 3993
    assert report["precision_at_1"] >= 80  # VecMap has 80.6
    assert "ciudad\tcity" in (tmp_path / "dictionary.txt").read_text("utf-8").splitlines()
    assert read_vectors(tmp_path / "target.vec").matrix.shape == (6637, 50)
