"""What is on disk matches the config, and nothing more is run than that takes."""

import copy
import hashlib
import os
import re
import shutil
from collections import Counter

import pytest
import torch
import yaml

from support import ROOT, Project, read_tsv
from uvr_nmt.config import merge
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_json, read_lines

TABLE = {"topics": 1, "lookup_table": 1, "retrieve": 2}


def models(count):
    """That many, of which one is `vr`."""
    return dict.fromkeys(("train", "length_penalty", "translate", "score"), count) | {"inspect": 1}


def setting(**change):
    def apply(project):
        project.config = merge(project.config, change)

    return apply


def replace_by_older(name, content):
    def apply(project):
        path = next(project.data.glob(name))
        before = path.stat()
        path.write_bytes(content(path.read_bytes()))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - 10**12))

    return apply


def move_data(project):
    shutil.copytree(project.data, project.folder / "moved", copy_function=shutil.copyfile)
    text = yaml.safe_dump(project.config, width=999)
    project.config = yaml.safe_load(text.replace(str(project.data), str(project.folder / "moved")))


def add_beside_photos(project):
    for name in ("Thumbs.db", "unused.png", "results/report.html"):
        write_lines(project.data / "photos" / name, ["x"])


def code(file, old, new, **change):
    def apply(project):
        root = project.folder / "upgraded"
        shutil.copytree(
            ROOT / "workflow", root / "workflow", ignore=shutil.ignore_patterns("__py*__")
        )
        shutil.copy(ROOT / "Snakefile", root)
        shutil.copytree(ROOT / "profiles", root / "profiles")
        path = root / "workflow/uvr_nmt" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        setting(**change)(project)
        return {"root": root, "PYTHONPATH": str(root / "workflow")}

    return apply


def asking(*arguments, without=None):
    def apply(project):
        for folder in project.results.glob(f"work/{without}") if without else ():
            shutil.rmtree(folder)
        return {"arguments": arguments}

    return apply


SAME_MODELS = {"length_penalty": 2, "translate": 2, "score": 2}
CASES = {
    "nothing": (setting(), {}),
    "threads and device": (asking("--cores", "1", "--config", "device=cuda", "processes=2"), {}),
    "the same data elsewhere": (move_data, {}),
    "beam": (setting(decoding={"beam": 9}), SAME_MODELS),
    "m": (setting(retrieval={"m": 3}), {"retrieve": 2, **models(1)}),
    "w": (setting(topics={"w": 3}), {**TABLE, **models(1)}),
    "merges": (setting(bpe={"merges": 7}), {"bpe": 1, "binarise": 2, **models(2)}),
    "a new seed": (setting(experiments=[{"corpus": "toy", "seeds": [2, 1]}]), models(2)),
    "an older test set": (
        replace_by_older("test.de", lambda text: text.replace(b"Das", b"Dos")),
        {"tokenise": 1, "inspect": 1, "translate": 2, "score": 2},
    ),
    "an older corpus": (
        replace_by_older("train.de", lambda text: text.replace(b"Das", b"Dos")),
        {"letters": 2, "tokenise": 3, "bpe": 1, "binarise": 2, **TABLE, **models(2)},
    ),
    "an older photo of the same size": (
        replace_by_older("photos/*", lambda data: data[::-1]),
        {"photos": 1, "features": 1, **TABLE, **models(1)},
    ),
    "other files among the photos": (add_beside_photos, {}),
    "a comment": (code("training/loss.py", "# Logits held", "# The logits held"), {}),
    "a docstring": (code("training/loss.py", "Here each chunk", "Each chunk"), {}),
    "a stage's resources": (code("pipeline/stages/training.py", "Cost(4000, 0.5)", "Cost(5)"), {}),
    "training code": (code("training/loss.py", "ROWS = 512", "ROWS = 256"), models(2)),
    "BPE code": (
        code("text/bpe.py", "MIN_COUNT = 2", "MIN_COUNT = 3"),
        {"bpe": 1, "binarise": 2, **TABLE, **models(2)},
    ),
    "scoring code": (
        code("pipeline/stages/results.py", "figures, result", "figures, {**result}"),
        {"score": 2},
    ),
    "keep_models": (
        code("decoding/translate.py", "SHARE = 1000", "SHARE = 9", keep_models=True),
        SAME_MODELS | {"inspect": 1},
    ),
    "keep_models, but other settings": (
        setting(keep_models=True, fusion={"interpolate": True}),
        models(1),
    ),
    "a finished stage": (asking("train"), {}),
    "a stage alone": (asking("retrieve", without="[rt][er][ta]*"), {"retrieve": 2}),
    "a stage and all after it": (asking("-R", "features"), {"features": 1, **models(1)}),
    **{
        f"forcing {stage}": (asking("--force", stage), {stage: jobs})
        for stage, jobs in ({"bpe": 1, "features": 1} | TABLE | models(2)).items()
    },
}
UNCOUNTED = ("all", "check", "scores", "report", "publish_model", "publish_translation")


@pytest.fixture(scope="module")
def first(tmp_path_factory, scenes, resnet_weights):
    """A finished project that has filled a shared cache."""
    project = Project(tmp_path_factory.mktemp("first") / "project", scenes, resnet_weights)
    project.config["training"]["max_updates"] = 2
    del project.config["decoding"]["length_penalty"]
    project.cache = project.folder.with_name("cache")
    result = project.run(SNAKEMAKE_OUTPUT_CACHE=str(project.cache))
    assert result.returncode == 0, result.stdout
    return project


@pytest.fixture
def again(first):
    """That project, which is put back as it was afterwards."""
    saved = shutil.copytree(
        first.folder, first.folder.with_name("saved"), copy_function=link_or_copy
    )
    yield copy.deepcopy(first)
    shutil.rmtree(first.folder)
    saved.rename(first.folder)


def link_or_copy(source, target):
    (os.link if source.endswith(".safetensors") else shutil.copy2)(source, target)


@pytest.mark.parametrize("case", CASES)
def test_a_change_reruns_exactly_what_depends_on_it(again, case):
    change, expected = CASES[case]
    options = change(again) or {}
    result = again.run("--dry-run", *options.pop("arguments", ()), **options)
    assert result.returncode == 0, result.stdout
    rules = re.findall(r"^(?:local)?rule (\w+):", result.stdout, re.MULTILINE)
    assert Counter(rule for rule in rules if rule not in UNCOUNTED) == expected
    assert bool(rules) == bool(expected)


def test_a_failed_rerun_leaves_the_finished_models(again):
    before = {path: path.read_bytes() for path in again.results.rglob("model.safetensors")}
    for path in again.results.glob("work/binarise/*/source.npy"):
        stat = path.stat()
        path.write_bytes(b"spoiled")
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert again.run("-R", "train").returncode == 1
    assert len(before) == 4
    assert {path: path.read_bytes() for path in before} == before


def test_a_rerun_keeps_users_files_and_marks_what_it_leaves_behind(again):
    added = [again.model("text") / "README.md", again.results / "tables/mine.tex"]
    for path in added:
        write_lines(path, ["mine"])
    before = (again.results / "run.json").read_bytes()
    again.only_text().config["bpe"]["merges"] = 7
    assert again.run("bpe").returncode == 0
    assert (again.results / "run.json").read_bytes() == before  # as are the scores

    assert (result := again.run()).returncode == 0, result.stdout
    assert read_json(again.results / "run.json")["systems"][0]["bpe"]["merges"] == 7
    assert len(list(read_lines(again.model("text") / "subwords/bpe.codes"))) == 8
    assert all(path.read_text() == "mine\n" for path in added)
    assert not (again.results / "tables/gates.tex").exists()
    assert {str(x.relative_to(again.results)) for x in again.results.rglob("*OUTDATED")} == {
        "models/toy/vr/seed1/OUTDATED",
        "translations/toy/vr/seed1/held_out.txt.OUTDATED",
    }


def test_without_work_a_new_beam_and_test_set_retrain_nothing(again):
    shutil.rmtree(again.results / "work")
    assert "Nothing to be done" in again.run("--dry-run").stdout
    again.config["decoding"]["beam"] = 2
    tests = again.config["corpora"]["toy"]["tests"]
    tests["other"] = {
        side: again.config["corpora"]["toy"]["train"][side] for side in ("source", "target")
    }
    assert (result := again.run()).returncode == 0, result.stdout
    assert not (again.results / "work/train").exists()
    assert len(read_tsv(again.results / "scores.tsv")) == 4
    assert read_json(again.model("vr") / "model.json")["decoding"]["beam"] == 2
    assert "Nothing to be done" in again.run("--dry-run").stdout


def test_a_second_project_shares_just_what_is_the_same(first, project):
    project.edit("dev.en", lambda lines: lines[::-1])
    result = project.run("features", "bpe", "retrieve", SNAKEMAKE_OUTPUT_CACHE=str(first.cache))
    taken = Counter(re.findall(r"^(\w+): taken from", result.stdout, re.MULTILINE))
    assert taken == {"features": 1, "bpe": 1, "topics": 1, "lookup_table": 1, "retrieve": 1}

    def read(whose, pattern):
        return next(whose.results.glob(f"work/{pattern}.npy")).read_bytes()

    for pattern, same in (
        ("features/*/*", True),
        ("retrieve/*train*/*", True),
        ("retrieve/*dev*/*", False),
    ):
        assert (read(first, pattern) == read(project, pattern)) == same


def test_a_run_records_its_settings_versions_data_and_seeds(first):
    record, corpus = read_json(first.results / "run.json"), first.data / "train.en"
    assert record["data"][str(corpus)] == hashlib.sha256(corpus.read_bytes()).hexdigest()
    assert torch.__version__.startswith(record["versions"]["torch"])
    assert [(s["system"], s["seeds"], s["bpe"]["merges"]) for s in record["systems"]] == [
        ("text", [1], 100),
        ("vr", [1], 100),
    ]
    assert read_json(first.model("vr") / "model.json")["training"]["job"] in record["jobs"]["train"]
