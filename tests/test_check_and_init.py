import re
from dataclasses import replace

import numpy as np
import pytest
import yaml

from support import resolve, uvr
from uvr_nmt.config import read_yaml
from uvr_nmt.errors import UserError
from uvr_nmt.settings import Recipe
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines


def test_check_reports_pairs_repeats_and_images_and_writes_nothing(project):
    test = list(read_lines(project.data / "test.en"))
    for side in ("en", "de"):
        project.edit(f"train.{side}", lambda lines: [f"Q {line}" for line in lines])
    project.edit("train.en", lambda lines: [test[5].upper(), test[5], *lines[2:]])
    project.edit("test.en", lambda lines: ["Nothing to see."] * 3 + lines[3:])
    result = uvr("check", project.save(), cwd=project.folder)
    assert result.returncode == 0, result.stderr
    assert "held_out: 12 pairs, 75% of which get images" in result.stderr
    assert "held_out: 2 training pairs repeat" in result.stderr
    assert not (project.folder / "results").exists()


def test_check_finds_all_problems_at_once(project):
    project.edit("test.de", lambda lines: lines[1:])
    (project.data / "dev.en").write_bytes(b"fine\ncaf\xe9\n")
    (project.data / "photos" / next(read_lines(project.data / "captions.images"))).unlink()
    project.config["corpora"]["other"] = {"source": "en", "target": "fr", "train": "absent.tsv"}
    project.config["experiments"].append({"corpus": "other", "systems": "text"})
    result = uvr("check", project.save(), cwd=project.folder)
    assert result.returncode == 1
    for phrase in (
        "test.de has 11 lines",
        "dev.en, line 2: not UTF-8",
        "is missing from",
        "absent.tsv: no such",
    ):
        assert phrase in result.stderr


def test_a_repeated_key_is_refused(tmp_path):
    write_lines(
        tmp_path / "a.yaml", ["training: {max_epochs: 1}", "name: x", "training: {warmup: 2}"]
    )
    with pytest.raises(UserError, match="line 3: `training` is set twice"):
        read_yaml(tmp_path / "a.yaml")


def test_init_writes_a_comparison(tmp_path):
    files = "--source", 'a "b": c.sw', "--target", 'a "b": c.no'
    assert uvr("init", "a.yaml", "--compare", *files, cwd=tmp_path).returncode == 0
    resolved = resolve(yaml.safe_load((tmp_path / "a.yaml").read_text()))
    assert resolved.config.corpora["mine"].target == "no"
    assert resolved.config.experiments[0].seeds == (1, 2, 3)
    assert [(r.image_source, r.image_features) for r in resolved.recipes[0].values()] == [
        ("none", "real"),
        ("retrieved", "real"),
        ("retrieved", "random"),
    ]
    # It sets no size, so its recipe is that of a bare config.
    assert replace(resolved.recipes[0]["text"], images=Recipe.images) == Recipe()
    assert "exists already" in uvr("init", "a.yaml", cwd=tmp_path).stderr


PAIRS = "--source train.es --target train.hch "


@pytest.mark.parametrize(
    ("options", "systems"),
    [
        (PAIRS + "--dev dev.tsv --test a.es,a.hch --test b.csv", ["text"]),
        (PAIRS + "--monolingual more.hch", ["semi_supervised"]),
        (PAIRS + "--word-list w.tsv --compare", ["text", "semi_supervised"]),
        (PAIRS + "--related n.es,n.nah --related es,gn=g.tsv", ["semi_supervised"]),
        (PAIRS + "--monolingual a.es --captions c.csv", ["semi_supervised", "semi_supervised_vr"]),
        (PAIRS + "--monolingual a.es --captions c.csv --compare", ["text", "semi_supervised"]),
        ("--monolingual es=a.txt --monolingual b.hch --test t.tsv", ["unsupervised"]),
        ("--monolingual a.es --monolingual b.hch --word-list w.tsv", ["semi_supervised"]),
    ],
)
def test_init_picks_the_system_that_uses_every_file(tmp_path, options, systems):
    assert uvr("init", *options.split(), cwd=tmp_path).returncode == 0
    config = resolve(read_yaml(tmp_path / "config.yaml")).config  # which refuses what is unused
    assert list(config.experiments[0].systems) == systems
    assert (config.corpora["mine"].source, config.corpora["mine"].target) == ("es", "hch")
    for name in re.findall(r"\w+\.\w+", options):
        assert f"'{name}'" in repr(config)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (PAIRS + "--monolingual more.txt", "Give es=more.txt"),
        (PAIRS + "--monolingual more.fr", "`fr` is neither es nor hch"),
        (PAIRS + "--related other.tsv", "Give es,nah=other.tsv"),
        ("--monolingual a.es", "Give --languages"),
    ],
)
def test_init_asks_for_a_language_that_it_cannot_tell(tmp_path, options, message):
    assert message in uvr("init", *options.split(), cwd=tmp_path).stderr
    assert not (tmp_path / "config.yaml").exists()


@pytest.mark.parametrize("kind", ["shuffled", "random"])
def test_control_features_keep_the_statistics_and_lose_the_photos(project, kind):
    photos = len(set(read_lines(project.data / "captions.images")))
    real = np.random.default_rng(5).normal([0, 10], [1, 3], (photos, 2)).astype(np.float16)
    np.save(project.data / "f.npy", real)
    project.config["images"] |= {"photos": None, "features": str(project.data / "f.npy")}
    project.config["image_features"] = kind
    (job,) = project.run_here("control_features")
    control = np.load(job.out / "features.npy").astype(float)
    assert (control.mean(0), control.std(0)) == (
        pytest.approx([0, 10], abs=1),
        pytest.approx([1, 3], abs=0.7),
    )
    assert abs(np.corrcoef(real[:, 1], control[:, 1])[0, 1]) < 0.3
    assert (sorted(control.tolist()) == sorted(real.tolist())) == (kind == "shuffled")
