import json

import pytest

from support import uvr
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.util.atomic import write_lines


@pytest.mark.parametrize(
    ("system", "bleu", "chrf"), [("Facebook-AI", 31.26, 60.65), ("UEdin", 29.90, 59.47)]
)
def test_wmt21s_published_scores(shared, system, bleu, chrf):
    stem = shared / "wmt21-outputs/newstest2021.en-de"
    result = uvr("score", "--ref", f"{stem}.ref.A.de", f"{stem}.hyp.{system}.de", "--json")
    scores = json.loads(result.stdout)
    assert (round(scores["bleu"], 2), round(scores["chrf"], 2)) == (bleu, chrf)


def test_multi_bleu_on_a_worked_example():
    # `e.` is one token, case counts, and nothing is smoothed.
    assert multi_bleu(["a b c d e."], ["a b c d e ."]) == pytest.approx(
        100 * 2.718281828 ** (1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    )
    assert multi_bleu(["a b c D e"], ["a b c d e"]) == 0


def test_unequal_files_get_a_message(tmp_path):
    write_lines(tmp_path / "hyp", ["a"])
    write_lines(tmp_path / "ref", ["a", "b"])
    result = uvr("score", "--ref", "ref", "hyp", cwd=tmp_path)
    assert result.returncode == 1
    assert "hyp has 1 lines, ref has 2 lines" in result.stderr
    assert "Traceback" not in result.stderr
