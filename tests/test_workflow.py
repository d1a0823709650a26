"""One small run from end to end, and the models that it leaves."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import sacrebleu

from support import ROOT, read_tsv, uvr
from uvr_nmt import Translator, UserError
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines


def lines(path):
    return list(read_lines(path))


def translation(project, system, corpus="toy"):
    return lines(project.results / "translations" / corpus / system / "seed1" / "held_out.txt")


def test_scores_have_a_row_for_each_model_and_are_printed(finished):
    rows = read_tsv(finished.results / "scores.tsv")
    assert [(row["corpus"], row["system"], row["sentences"]) for row in rows] == [
        ("toy", "text", "12"),
        ("toy", "vr", "12"),
        ("toy-with-photos", "text", "11"),
        ("toy-with-photos", "mmt", "11"),
    ]
    expected = sacrebleu.corpus_bleu(
        translation(finished, "vr"), [lines(finished.data / "test.de")]
    )
    assert expected.score > 0
    assert rows[1]["bleu"] == f"{expected.score:.2f}"
    printed = [line.split() for line in finished.result.stdout.splitlines()]
    assert all([*list(row.values())[:10], *row["note"].split()] in printed for row in rows)


def test_dropped_pairs_are_counted(finished):
    counts = [
        read_json(path) for path in finished.results.glob("work/tokenise/*train*/counts.json")
    ]
    assert sorted(counts, key=len) == [
        {"read": 240, "kept": 238, "empty": 1, "too_long": 1},
        {"read": 240, "kept": 237, "empty": 1, "too_long": 1, "no_photo": 1},
    ]


def test_every_job_has_a_log(finished):
    jobs = len(list(finished.plan()))
    logs = list(finished.results.glob("logs/**/*.log"))
    assert len(logs) == jobs
    assert all("done in" in path.read_text() for path in logs)


def test_a_second_run_has_nothing_to_do(finished):
    assert "Nothing to be done" in finished.run("--config", "device=cpu").stdout


def test_the_learning_curve_falls(finished):
    curve = pd.read_csv(finished.model("vr") / "learning_curve.tsv", sep="\t")
    assert curve["update"].tolist() == [60, 120]
    assert curve["loss"].is_monotonic_decreasing


def test_dev_and_test_photos_are_in_no_table(finished):
    held_out = set(lines(finished.data / "dev.images"))
    assert held_out & set(lines(finished.data / "captions.images"))
    assert not held_out & set(pd.read_parquet(finished.model("vr") / "lookup_table.parquet").image)


def test_a_model_retrieves_what_the_workflow_did(finished):
    (path,) = finished.results.glob("work/retrieve/*dev*/images.npy")
    names = pd.read_parquet(finished.model("vr") / "lookup_images.parquet").image
    output = uvr("retrieve", finished.model("vr"), "--input", finished.data / "dev.en").stdout
    images = [json.loads(line)["images"] for line in output.splitlines()]
    assert any(images)
    assert images == [names[row[row >= 0]].tolist() for row in np.load(path)]


@pytest.mark.parametrize("system", ["text", "vr"])
def test_a_copied_model_needs_nothing_else(finished, tmp_path, system):
    shutil.copytree(finished.model(system), tmp_path / "model")
    source, expected = (finished.data / "test.en").read_text(), translation(finished, system)
    away = finished.folder.rename(finished.folder.with_name("away"))
    try:
        result = uvr("translate", "model", stdin=source, cwd=tmp_path)
    finally:
        away.rename(finished.folder)
    assert result.stdout.splitlines() == expected
    assert expected[2] == ""


def test_mmt_takes_each_lines_photo(finished, tmp_path):
    write_lines(tmp_path / "source", lines(finished.data / "test.en")[1:])
    photos = [finished.data / "photos" / name for name in lines(finished.data / "test.images")[1:]]
    write_lines(tmp_path / "list", photos)
    model = finished.model("mmt", "toy-with-photos")
    result = uvr("translate", model, "--input", "source", "--images", "list", cwd=tmp_path)
    assert result.stdout.splitlines() == translation(finished, "mmt", "toy-with-photos")

    translator, sentences = Translator.load(model), lines(tmp_path / "source")
    noise = 100 * np.random.default_rng(0).normal(size=(11, 2048))
    assert translator.translate(sentences, noise) != result.stdout.splitlines()
    assert len(translator.translate(sentences, [None] * 11)) == 11
    for images, message in [(None, "needs each sentence's photo"), (photos[1:], "10 images")]:
        with pytest.raises(UserError, match=message):
            translator.translate(sentences, images)


def test_every_line_gets_one_translation(finished):
    awkward = ["", " ", "😀", "a\tb", "@@", "<unk> &amp;", "x\u2028y\x85z", "The child sees it."]
    translator = Translator.load(finished.model("vr"))
    outputs = translator.translate(awkward)
    assert [bool(output) for output in outputs] == [False, *[True] * 7]
    assert outputs == [translator.translate([line])[0] for line in awkward]
    assert translator.translate([]) == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", '{"format": 3}', "newer"),
        ("model.json", '{"format": 1}', "damaged"),
        ("model.safetensors", "cut", "damaged"),
        ("subwords/vocabulary.txt", "a 1", "damaged"),
        ("lookup_table.parquet", "cut", "damaged"),
        ("image_features.npy", "cut", "damaged"),
    ],
)
def test_a_damaged_model_is_explained(finished, tmp_path, name, content, message):
    shutil.copytree(finished.model("vr"), tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(UserError, match=message):
        Translator.load(tmp_path / "model")


def test_in_the_demo_only_the_right_pictures_help_and_no_pairs_are_needed():
    scores = ROOT / "results/demo/scores.tsv"
    if not scores.exists():
        pytest.skip("needs the demo's results: `make run` first")
    bleu = {row["system"]: float(row["bleu"]) for row in read_tsv(scores)}
    assert bleu["vr"] >= bleu["text"] + 5
    assert bleu["vr_random"] <= bleu["text"] + 2.5
    assert bleu["unsupervised"] >= 60
