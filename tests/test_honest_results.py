"""A result is what it claims to be, or the run says why there is none."""

import json
import re
import shutil

import pytest

from support import RELEASED, read_tsv, resolve, run_job, small_model, uvr
from test_training import copy_task
from uvr_nmt import Translator
from uvr_nmt.config import merge
from uvr_nmt.corpora import invented
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_greedily
from uvr_nmt.errors import UserError
from uvr_nmt.models.kernels.int8 import Int8Linear
from uvr_nmt.pipeline import resources
from uvr_nmt.pipeline.code import code_digest
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.pipeline.stages import corpus as text_stages
from uvr_nmt.pipeline.training.tasks import GREEDY
from uvr_nmt.settings import Model, Training
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.util.atomic import write_json, write_lines
from uvr_nmt.util.reading import read_json, read_lines


@pytest.fixture
def numbered(project):
    """A project with default cleaning, whose sentences all differ."""
    for path in (project.data / f"{x}.{y}" for x in ("train", "dev", "test") for y in ("en", "de")):
        project.edit(path.name, lambda xs, p=path: [f"{p.stem} {n} {x}" for n, x in enumerate(xs)])
    del project.only_text().config["cleaning"]
    project.config["training"]["max_updates"] = 2
    return project


def test_pairs_that_repeat_a_dev_or_test_sentence_are_dropped(numbered):
    source, target = (next(read_lines(numbered.data / x)) for x in ("dev.en", "test.de"))
    numbered.edit("train.en", lambda lines: [source.upper(), *lines[1:]])
    numbered.edit("train.de", lambda lines: [lines[0], f" {target}", *lines[2:]])
    job = numbered.run_here("tokenise")[0]
    assert read_json(job.out / "counts.json") == {"read": 240, "kept": 238, "in_dev_or_test": 2}
    assert next(read_lines(job.out / "source.txt")).startswith("train 2 ")


def test_a_new_test_set_retrains_only_if_training_repeats_it(numbered):
    before = numbered.plan().jobs["train"].keys()
    numbered.config["corpora"]["toy"]["tests"]["new"] = str(numbered.data / "new.tsv")
    write_lines(numbered.data / "new.tsv", ["A new line.\tEine neue Zeile."])
    assert numbered.plan().jobs["train"].keys() == before
    write_lines(numbered.data / "new.tsv", [f"{next(read_lines(numbered.data / 'train.en'))}\tx"])
    assert numbered.plan().jobs["train"].keys() != before


def test_monolingual_text_loses_the_test_sentences_too(tmp_path):
    invented.generate(tmp_path, sentences=2000, test_pairs=5)
    lines = [*read_lines(tmp_path / "text.en"), "A planted line."]
    write_lines(tmp_path / "text.en", lines)
    write_lines(tmp_path / "test.tsv", ["a planted line.\tx"])
    corpus = {"monolingual": {code: tmp_path / f"text.{code}" for code in ("en", "qaa")}}
    config = {"name": "x", "results_dir": tmp_path, "cache_dir": tmp_path}
    config["corpora"] = {"c": corpus | {"tests": {"t": str(tmp_path / "test.tsv")}}}
    plan = make_plan(
        resolve(config | {"experiments": [{"corpus": "c", "systems": "unsupervised"}]})
    )
    job = next(iter(plan.jobs["monolingual"].values()))
    run_job(plan, job)
    kept = [line for part in ("train", "dev") for line in read_lines(job.out / f"{part}.txt")]
    assert len(kept) == len(lines) - 1
    assert not any("planted" in line for line in kept)


def test_scores_say_their_precision_and_why_they_may_flatter(numbered, finished):
    del numbered.config["corpora"]["toy"]["tests"]
    numbered.config["decoding"]["precision"] = "int8"
    numbered.run_here("scores")
    (row,) = read_tsv(numbered.results / "scores.tsv")
    assert (row["precision"], row["note"]) == ("int8", "dev set, not a test set")
    row = read_tsv(finished.results / "scores.tsv")[0]
    assert (row["precision"], row["note"]) == ("fp32", "overlap with training kept")
    for shown in (finished.result.stdout, (finished.results / "report.html").read_text()):
        assert row["note"] in shown


@pytest.mark.parametrize("during_the_job", [False, True])
def test_a_corpus_that_is_edited_during_a_run_is_not_stored(project, monkeypatch, during_the_job):
    plan = project.only_text().plan()
    job = next(iter(plan.jobs["tokenise"].values()))
    run_job(plan, job, only_needs=True)

    def edit(*_):
        project.edit("train.de", lambda lines: lines[::-1])

    monkeypatch.setattr(text_stages, "write_json", edit) if during_the_job else edit()
    with pytest.raises(UserError, match=r"train\.de: has changed since this run began"):
        run_job(plan, job)
    assert not any(job.out.glob("*.txt"))


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("return 1", "return 2", True),
        ("LIMIT = 3", "LIMIT = 4", True),
        ("setting(5,", "setting(6,", True),
        ("import floor as rounded", "import ceil as rounded", True),
        ("The beam.", "The beam's size.", False),
        ("UNUSED = 7", "UNUSED = 8", False),
    ],
)
def test_the_code_hash_sees_methods_defaults_and_conditional_constants(tmp_path, old, new, counts):
    source = """
from math import floor as rounded
UNUSED = 7
if True:
    LIMIT = 3
class Training:
    beam: int = setting(5, "The beam.")
    def updates(self):
        return 1
def stage(settings: Training):
    return rounded(LIMIT)
"""
    digests = set()
    for name, text in {"before": source, "after": source.replace(old, new)}.items():
        write_lines(tmp_path / name / "settings.py", [text])
        digests.add(code_digest("uvr_nmt.settings", "stage", package=tmp_path / name))
    assert len(digests) == 1 + counts


def test_the_schedule_follows_the_real_width():
    wide, big = (
        Schedule.of(Training(max_epochs=15), x, 1000)
        for x in (Model(width=1024), Model(size="big"))
    )
    assert wide == big
    assert (wide.peak, wide.optimiser) == (5e-4, "adam")


def test_fine_tuning_follows_the_stored_model(project):
    project.only_text().config["training"] |= {"max_updates": 1}
    project.config["model"] |= {"width": 1024, "norm": "post"}
    (base,) = project.run_here("train")
    project.config |= {"start_from": str(base.out / "model"), "model": {}}
    (tuned,) = project.run_here("train")
    rates = [
        read_json(x.out / "model/model.json")["training"]["learning_rate"] for x in (base, tuned)
    ]
    assert rates == pytest.approx([5e-4, 1e-4])
    assert tuned.shape.norm == "post"  # which sets the warm-up
    assert resources.memory_mb(tuned, 1) >= resources.memory_mb(base, 1)


def test_validation_and_back_translation_keep_to_fp32(project, monkeypatch):
    monkeypatch.setattr("uvr_nmt.models.inference.processor_flags", lambda: {"avx512_vnni"})
    monkeypatch.setattr(Int8Linear, "forward", lambda *_: pytest.fail("it ran in int8"))
    project.only_text().config["training"] |= {"max_updates": 1, "precision": "fp32"}
    project.run_here("train")
    member, text, request = Member(small_model(14)), copy_task(3).source, Request(GREEDY)
    assert len(translate_greedily(member, "fp32", text, request)) == 3
    with pytest.raises(pytest.fail.Exception):
        translate_greedily(member, "auto", text, request)


PAIRS = {"source": "en", "target": "de", "train": "a.tsv"}


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"corpora": {"c": {"monolingual": {"en": "a", "de": "b"}}}}, "corpora.c.monolingual"),
        ({"corpora": {"c": {"dev": {"file": "b.tsv", "photos": "x"}}}}, "corpora.c.dev.photos"),
        ({"alignment": {"dictionary": "words.tsv"}}, "alignment.dictionary"),
        ({"images": {"captions": "a.csv", "photos": "x"}}, "images"),
        ({"start_from": "model", "model": {"size": "big", "dropout": 0.3}}, "model.size"),
        ({"tokenising": {"tokeniser": "moses", "letters": "+"}}, "tokenising.letters"),
        ({"systems": {"text": {"retrieval": {"m": 3}}}}, "systems.text.retrieval.m"),
        (
            {
                "experiments": [
                    {"corpus": "c"},
                    {"corpus": "c", "systems": "text", "topics": {"w": 2}},
                ]
            },
            "experiments.1.topics.w",
        ),
    ],
)
def test_a_setting_that_the_run_would_not_use_is_refused(change, path):
    config = {
        "name": "x",
        "corpora": {"c": PAIRS},
        "experiments": [{"corpus": "c", "systems": "text"}],
    }
    with pytest.raises(UserError) as raised:
        resolve(merge(config, change))
    assert re.findall(r"`(\S+)` would not be used", str(raised.value)) == [path]


def test_a_presets_own_settings_may_go_unused():
    only_text = [{"corpus": "wmt14-en-de", "systems": "text"}]
    resolved = resolve({"name": "x", "extends": "wmt14-en-de", "experiments": only_text})
    assert resolved.recipes[0]["text"].topics.unit == "subword"


def halve(path, filler=b""):
    data = path.read_bytes()
    cut = data.rindex(b"\n", 0, len(data) // 2) + 1
    path.write_bytes(data[:cut] + filler * (len(data) - cut))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("subwords/bpe.codes", halve),
        ("model.safetensors", lambda path: halve(path, b"\0")),
        ("image_features.npy", lambda path: path.unlink()),
    ],
)
def test_a_damaged_file_of_a_model_is_named(finished, tmp_path, name, spoil):
    folder = shutil.copytree(finished.model("vr"), tmp_path / "model")
    (folder / "learning_curve.tsv").unlink()  # which translation does not need
    Translator.load(folder)
    spoil(folder / name)
    with pytest.raises(UserError, match=f"damaged .{name} is"):
        Translator.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decoding": {"beam": "wide"}}, "`decoding.beam`"),
        ({"decoding": {"length_penalty": float("nan")}}, "`decoding.length_penalty`"),
        ({"architecture": {"heads": 0}}, "`architecture.heads`"),
        ({"architecture": {"heads": 4}}, "does not fit the architecture"),
        ({"languages": {"de": {"start_token": 10**6}}}, "`start_token`"),
        ({"languages": {"de": {"tokenising": {"tokeniser": "mosses"}}}}, "tokenising.tokeniser"),
        ({"image_source": "retrieved"}, "`image_source`"),
        ({"directions": [["en", "fr"]]}, "`directions`"),
    ],
)
def test_a_wrong_value_in_a_manifest_is_named(finished, tmp_path, change, message):
    folder = shutil.copytree(finished.model("text"), tmp_path / "model")
    write_json(folder / "model.json", merge(read_json(folder / "model.json"), change))
    with pytest.raises(UserError, match=message):
        Translator.load(folder)


def test_a_length_penalty_that_is_no_number_is_refused():
    result = uvr("translate", RELEASED / "text", "--length-penalty", "nan", stdin="A child.")
    assert (result.stdout, result.stderr) == (
        "",
        "error: the length penalty must be from -20 to 20\n",
    )


def test_procrustes_fails_where_its_map_does(shared, tmp_path):
    vectors = sorted((shared / "vectors").glob("*.e[ns]*"), reverse=True)
    words = [{line.split()[0] for line in read_lines(path)} for path in vectors]
    pairs = map(str.split, read_lines(next(shared.glob("muse/dictionaries/es-en*"))))
    usable = [f"{a} {b}" for a, b in pairs if a in words[0] and b in words[1]]
    results = []
    for count in (25, 1500):
        write_lines(tmp_path / "seed", usable[:count])
        options = "--method", "procrustes", "--dictionary", tmp_path / "seed", "--json"
        results.append(uvr("align", *vectors, *options))
    assert [json.loads(result.stdout)["failed"] for result in results] == [True, False]
    assert "more pairs of frequent words" in results[0].stderr
    assert "a small dictionary" not in results[0].stderr
