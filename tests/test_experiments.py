"""Sweeps, selections and probes, and the presets that use them."""

import gzip
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT, read_tsv, resolve, run_rule, snakemake
from uvr_nmt import Translator, UserError
from uvr_nmt.config import merge, read_yaml
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.evaluation.masking import mask_words
from uvr_nmt.evaluation.published import differences, published
from uvr_nmt.models.seq2seq import SentenceImages
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.settings import Tokenising
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.translation.inspection import with_wrong_images
from uvr_nmt.util.atomic import write_bytes, write_lines
from uvr_nmt.util.reading import read_json, read_lines

PAPER = ROOT / "workflow/presets/paper.yaml"


def paper(**more):
    return resolve({"name": "x", "extends": "paper"} | more)


def test_a_dry_run_of_the_paper_says_what_it_needs(tmp_path):
    options = "--configfile", PAPER, "--config", f"cache_dir={tmp_path / 'cache'}"
    result = snakemake("--dry-run", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    first = result.stdout.partition("Building DAG")[0]
    # COCO is 13.8 GB of that, and WMT 6.9 GB.
    assert re.search(r"needs about \d\d+\.\d GB in results/paper .* downloads 20\.\d GB", first)
    assert "data/flickr30k-images: no such" in first
    assert "data/test_2017_flickr-images: no such" in first
    assert "mscoco-images" not in first

    result = snakemake(*options, cwd=tmp_path)
    assert result.returncode == 1
    assert "error: data/flickr30k-images: no such" in result.stdout
    assert not list(tmp_path.glob("results/*/work"))


@pytest.mark.parametrize(
    ("only", "models"),
    [("table1", 12), ("table2", 36), ("table1/wmt16-en-ro", 4), ("wmt14-en-fr", 4), ("images", 9)],
)
def test_a_part_of_the_paper_runs_alone_and_shares_its_work(only, models):
    whole, part = (make_plan(paper(only=x), allow_missing=True) for x in ([], only))
    assert len(part.jobs["train"]) == models
    assert part.jobs["train"].keys() < whole.jobs["train"].keys()


def test_the_papers_tables_are_run_as_it_ran_them():
    resolved, figures = paper(only=["table1", "table2"]), {}
    for experiment, recipes in zip(resolved.config.experiments, resolved.recipes, strict=True):
        corpus = experiment.corpus
        test = {"wmt16": "newstest2016", "wmt14": "newstest2014"}.get(corpus[:5], "test2017")
        for name, recipe in recipes.items():
            assert differences(corpus, recipe) == []
            figures[corpus, name] = published(corpus, test, corpus[-5:], recipe).score
    assert len(figures) == 24
    assert figures["wmt16-en-ro", "vr"] == "33.78++"
    assert figures["wmt14-en-fr", "vr_big"] == "41.83+"
    assert figures["multi30k-en-de", "mmt"] == "27.10"
    assert figures["multi30k-en-fr", "text_big"] == "48.17"


def test_a_small_run_says_how_it_differs():
    recipes = merge(*resolve({"name": "x", "extends": "paper-small"}).recipes)

    def figure(system):
        return published("multi30k-en-de", "test2016", "en-de", recipes[system])

    assert differences("multi30k-en-de", recipes["vr"]) == [
        "tiny model", "other training", "word topics", "own photo barred",
    ]  # fmt: skip
    assert figure("vr").score == "35.72"
    control = figure("vr_random_mapping")
    assert (control.score, round(control.gain, 2), control.elsewhere) == (
        "32.14", -0.52, "wmt16-en-ro",
    )  # fmt: skip
    assert figure("vr_released") is None
    assert (
        published("multi30k-en-de-with-photos", "test2016", "en-de", recipes["mmt_short"]) is None
    )


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ({"sweep": {"retrieval.n": [1]}}, "unknown setting `retrieval.n`"),
        ({"sweep": {"m": [1]}}, "`m` is not a system's setting"),
        ({"sweep": {"fusion.gate": [2]}}, "fusion.gate"),
        ({"sweep": {"fusion.gate": [1], "topics.w": [1]}}, "at most 1"),
        ({"tests": ["test2061"]}, "unknown test set `test2061`"),
        ({"bpe": {"tool": "sentencepiece"}, "training": {"bpe_dropout": 0.1}}, "by subword-nmt"),
        ({"name": "../up"}, "cannot be a name"),
        ({"corpus": "multi30k-de-en", "probes": ["masked_nouns"]}, "only in English"),
    ],
)
def test_a_bad_experiment_is_explained(experiment, message):
    config = {"name": "x", "experiments": [{"corpus": "multi30k-en-de"} | experiment]}
    with pytest.raises(UserError, match=message):
        make_plan(resolve(config), allow_missing=True)


def test_an_unknown_selection_lists_the_choices():
    with pytest.raises(UserError, match=r"`table3`.*table1/wmt14-en-de"):
        paper(only="table3")


@pytest.mark.parametrize(
    ("kind", "masked"),
    [
        ("colours", 'The girl\'s x dog is in a "x" car, & she is bored.'),
        ("nouns", 'The x\'s Brown x is in a "red" x, & she is bored.'),
    ],
)
def test_raw_and_tokenised_text_are_masked_alike(kind, masked):
    line = 'The girl\'s Brown dog is in a "red" car, & she is bored.'
    tokenise = Tokeniser("en", Tokenising()).tokenise
    assert mask_words(line, kind) == masked
    assert mask_words(tokenise(line), kind) == tokenise(masked)


@given(st.integers(2, 40))
def test_wrong_images_are_always_another_sentences(sentences):
    own = np.arange(sentences)
    engine = with_wrong_images(lambda members, sources, request: members[0].images.ids[:, 0])
    given = engine([Member(None, SentenceImages(own[:, None], None))], range(sentences), None)
    assert sorted(given) == own.tolist()
    assert (given != own).all()


@pytest.fixture(scope="module")
def toy_paper(tmp_path_factory, scenes, resnet_weights):
    """Every experiment of paper.yaml but the big models, on a few lines laid out as public data."""
    folder = tmp_path_factory.mktemp("paper")
    data = folder / "data"
    text = {x: list(read_lines(scenes / f"train.{x}")) for x in ("en", "de")}
    photos = sorted(set(read_lines(scenes / "captions.images")))[:12]
    for name in ("flickr30k-images", "coco/train2014"):
        (data / name).mkdir(parents=True)
        for photo in photos:
            shutil.copy(scenes / "photos" / photo, data / name)
    coco = {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(photos[:6])],
        "annotations": [{"image_id": i, "caption": text["en"][-i]} for i in range(6)],
    }
    write_lines(data / "coco/annotations/captions_train2014.json", [json.dumps(coco)])

    def split(name, lines, names):
        files = {"source": folder / f"{name}.en", "target": folder / f"{name}.de"}
        for path in files.values():
            write_lines(path, text[path.suffix[1:]][lines])
        write_lines(folder / name, (names * 40)[: lines.stop - lines.start])
        return files | {"image_ids": folder / name, "photos": data / "flickr30k-images"}

    train, held = split("train", slice(0, 40), photos[:10]), split("a", slice(40, 44), photos[10:])
    corpus = {"source": "en", "target": "de", "train": train, "dev": held, "tests": {"t": held}}
    task1 = data / "multi30k/data/task1"
    write_lines(task1 / "image_splits/train.txt", read_lines(train["image_ids"]))
    write_bytes(task1 / "raw/train.en.gz", gzip.compress(train["source"].read_bytes()))

    toy = {"corpus": "toy", "tests": [], "bpe": {}, "training": {}, "tokenising": {}, "seeds": [1]}
    experiments = [
        each | toy | ({"seeds": [1, 2]} if each["name"] == "table2" else {})
        for each in read_yaml(PAPER)["experiments"]
        if "text_big" not in each.get("systems", ())
    ]
    plan = make_plan(
        paper(
            corpora={"toy": corpus},
            experiments=experiments,
            data_dir=data,
            results_dir=folder,
            cache_dir=folder / "cache",
            resnet_weights=resnet_weights,
            bpe={"merges": 60},
            model={"layers": 1, "width": 16, "feed_forward": 16, "heads": 2},
            training={"max_updates": 2, "accumulate": 1, "warmup": 1, "precision": "fp32"},
            decoding={"beam": 1, "precision": "fp32", "max_length_ratio": 0.5},
        )
    )
    for rule in ("scores", "report"):
        run_rule(plan, rule)
    return plan


def model_of(plan, system):
    return plan.jobs["publish_model"][f"toy/{system}/seed1"].model


def test_every_kind_of_experiment_is_scored_and_reported(toy_paper):
    rows = read_tsv(toy_paper.results / "scores.tsv")
    scored = {(row["system"], row["test_set"]) for row in rows}
    assert len({system for system, _ in scored}) == 3 + 3 + 9 + 5 + 2 + 5 + 4 + 1 + 3
    assert {("vr", "t+wrong_images"), ("mmt_masked", "t+masked_nouns")} < scored
    assert ("text", "t+wrong_images") not in scored
    tables = (toy_paper.results / "tables").glob("*-toy.tsv")
    assert {(row["system"], row["test_set"]) for t in tables for row in read_tsv(t)} == scored
    assert (toy_paper.results / "report.html").read_text().count("data:image/svg") == 9 + 3


def test_each_variant_changes_what_it_should(toy_paper):
    def table(system):
        return pd.read_parquet(model_of(toy_paper, system) / "lookup_table.parquet")

    def captions(system):
        return read_json(model_of(toy_paper, system) / "lookup.json")["captions"]

    assert model_of(toy_paper, "vr+m-0") == model_of(toy_paper, "text")
    assert model_of(toy_paper, "vr+m-5") == model_of(toy_paper, "vr")
    assert [captions(f"vr+caption_share-{x}") for x in (0.1, 0.5, 0.9)] == [4, 20, 36]
    assert [captions(x) for x in ("vr", "vr_coco", "vr_multi30k_and_coco")] == [40, 6, 46]
    assert set(table("vr+caption_share-0.1").image) <= set(table("vr+caption_share-0.3").image)
    assert table("vr_released").topic.is_unique
    gates = {row["system"]: row for row in read_tsv(toy_paper.results / "tables/gates.tsv")}
    assert float(gates["vr+gate-0.3"]["gate_mean"]) == pytest.approx(0.3)
    assert float(gates["vr+gate-0.3"]["gate_sd"]) < 1e-6 < float(gates["vr"]["gate_sd"])


@torch.inference_mode()
def test_gate_statistics_match_a_plain_loop(toy_paper):
    folder = model_of(toy_paper, "vr")
    (job,) = (j for j in toy_paper.jobs["inspect"].values() if j.model == folder)
    translator, gates = Translator.load(folder, precision="fp32"), []
    for line in read_lines(job.sources):
        tokens = translator.source.tokenise(line)
        (member,) = translator.members([tokens], None)
        images = member.images.gather(np.arange(1), member.model.device)
        states = member.model.encode(torch.tensor([translator.vocabularies.source.encode(tokens)]))
        if images.present.any():
            gates += member.model.fusion.look(states.states, *images)[1][0, :-1, 0].tolist()
    found = read_json(job.out / "inspection.json")
    expected = np.mean(gates), np.std(gates)
    assert (found["gate_mean"], found["gate_sd"]) == pytest.approx(expected, abs=1e-5)


def test_masked_training_retrieves_from_the_masked_sentences(toy_paper):
    masked = {job.out / "masked.txt" for job in toy_paper.jobs["mask"].values()}
    name = model_of(toy_paper, "vr_masked").parent.name
    images = toy_paper.jobs["train"][name].pairs.images.ids
    source = toy_paper.jobs["retrieve"][images.parent.name].source
    assert source in masked
    assert 5 < sum("x" in line.split() for line in read_lines(source)) < 35
