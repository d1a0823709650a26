"""The page in a real browser, and its tables."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu

from support import read_tsv
from uvr_nmt.evaluation.published import Published
from uvr_nmt.evaluation.scores import bleu_statistics, chrf_statistics, token_bleu
from uvr_nmt.report.figures import sweep
from uvr_nmt.report.scores import score_table
from uvr_nmt.report.study import Experiment, Result, Run, System
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.reading import read_lines

RIGHT, WRONG = "a b c d e f", "a b c d e x"


def cells(page, table):
    rows = page.locator(f"#table-{table} tr").all()
    header, *rows = (row.locator("th, td").all_text_contents() for row in rows)
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_page_stands_alone_and_shows_the_run(finished, page, tmp_path):
    shutil.copy(finished.results / "report.html", tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    scores = read_tsv(finished.results / "scores.tsv")
    shown = cells(page, "scores-toy") + cells(page, "scores-toy-with-photos")
    assert [(row["System"], row["bleu_tok"].split()[0], row["chrf"]) for row in shown] == [
        (row["system"], row["bleu_tok"], row["chrf"]) for row in scores
    ]
    assert all("other corpus, tiny model" in row["Unlike the paper"] for row in shown)
    assert scores[0]["signature"] in page.locator("#scores-toy").inner_text()
    stages = {row["Stage"]: row for row in cells(page, "stages")}
    assert stages["train"]["Jobs"] == "4"
    assert int(stages["train"]["Peak memory, MiB"].replace(",", "")) > 100
    for table in ("coverage", "gates", "image-costs"):
        assert [row["System"] for row in cells(page, table)] == ["vr", "mmt"]

    assert page.locator(".sample").count() == 8
    assert page.locator(".sample:not(:has(img))").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    translations = finished.results / "translations/toy/vr/seed1/held_out.txt"
    pairs = zip(read_lines(finished.data / "test.de"), read_lines(translations), strict=True)
    reference, _, translation = page.locator(".sample").first.locator("dd").all_text_contents()
    assert (reference, translation) in pairs
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.problems == []


def test_a_users_text_stays_text(project, page):
    markup = '</dd><img src="x" onerror="document.title=1"><script>alert(1)</script>'
    project.edit("test.de", lambda lines: [markup] * len(lines))
    project.config["experiments"] = [{"corpus": "toy", "systems": ["vr"], "title": markup}]
    project.config["training"]["max_updates"] = 1
    project.run_here("report")
    page.goto((project.results / "report.html").as_uri())
    assert page.locator("h2").first.inner_text() == f"{markup} (toy)"
    assert page.locator("dd").first.inner_text() == markup
    assert page.locator("script, [onerror]").count() == 0


def test_a_call_too_long_for_an_argument_is_read_as_input(finished, tmp_path):
    (job,) = finished.plan().jobs["scores"].values()
    job = replace(job, out=tmp_path, rows=job.rows * 200, record=finished.results / "run.json")
    assert len(job.call()) > 1 << 17
    command = [sys.executable, "-m", "uvr_nmt.pipeline", "-", tmp_path / "log"]
    subprocess.run(command, input=job.call().encode(), check=True)
    assert len(read_tsv(job.table)) == 800


@pytest.fixture
def system(tmp_path):
    """Makes a system whose seeds each get so many of 40 sentences right."""

    def make(name, *right, value=None, published=None):
        runs = []
        for seed, count in enumerate(right):
            folder, lines = tmp_path / f"{name}{seed}", [RIGHT] * count + [WRONG] * (40 - count)
            bleu = sacrebleu.corpus_bleu(lines, [[RIGHT] * 40]).score
            figures = {"sentences": 40, "bleu_tok": bleu, "bleu": bleu, "parameters": 1}
            figures |= {"chrf": sacrebleu.corpus_chrf(lines, [[RIGHT] * 40]).score, "chrfpp": 0}
            write_json(
                folder / "score.json",
                figures | {"signature": "", "chrf_signature": "", "precision": ""},
            )
            np.save(folder / "statistics.npy", bleu_statistics(token_bleu(""), lines, [RIGHT] * 40))
            np.save(folder / "chrf_statistics.npy", chrf_statistics(lines, [RIGHT] * 40))
            runs.append(
                Run(seed, [Result("t", None, "en-de", published, "", folder, folder, folder)])
            )
        return System(name, "none", False, value, ["tiny model"], runs)

    return make


def bleu(system):
    return [run.results[0].figures["bleu_tok"] for run in system.runs]


def test_seeds_give_a_mean_and_spread_but_count_each_sentence_once(system, tmp_path):
    ours = system("my_vr", 17, 16, 15, published=Published("33.78++", 1.12, "wmt16-en-ro"))
    systems = [system("text", 10, 10, 10), ours]
    table = score_table([Experiment("a", "50% & more", "c", "text", None, systems)])
    table.save(tmp_path)
    base, row = read_tsv(tmp_path / "a-c.tsv")
    mean, spread = np.mean(bleu(ours)), np.std(bleu(ours), ddof=1)
    assert (float(row["bleu_tok"]), float(row["bleu_tok_sd"])) == pytest.approx(
        (mean, spread), 1e-5
    )
    assert (row["better"], row["worse"], float(row["sign_test_p"])) == ("7", "0", 2 / 2**7)
    assert (base["against"], base["level"], row["level"]) == ("", "", "0.05")
    assert (float(row["chrf_sign_test_p"]), row["chrf_level"]) == (2 / 2**7, "0.05")
    assert not any(cell.startswith(("=", "+", "@")) for cell in row.values())
    latex = (tmp_path / "a-c.tex").read_text()
    assert (
        rf"my\_vr & 3 & {mean:.2f} $\pm$ {spread:.2f} + & 33.78++ (+1.12 on wmt16-en-ro)" in latex
    )
    assert latex.isascii()


def test_a_sweep_is_drawn_in_order_beside_its_baseline(system):
    systems = [system("text", 5), system("b", 30, value=9), system("a", 20, value=1)]
    axes = sweep(Experiment("m", None, "c", "text", "retrieval.m", systems))
    level, curve = axes.lines[:2]
    assert level.get_ydata()[0] == bleu(systems[0])[0]
    assert curve.get_xydata().tolist() == [[1, *bleu(systems[2])], [9, *bleu(systems[1])]]


def test_a_second_baseline_is_not_listed_twice(system):
    text, control, vr = system("text", 5), system("control", 6), system("vr", 7)
    first = Experiment("a", None, "c", "text", None, [text, control, vr])
    table = score_table([first, replace(first, baseline="control", systems=[control, vr])])
    assert [(row["system"], row["against"]) for row in table.rows] == [
        ("text", None),
        ("control", "text"),
        ("vr", "text"),
        ("vr", "control"),
    ]
