import tomllib
from pathlib import Path

import pytest
import yaml

from support import ROOT, resolve
from uvr_nmt.errors import UserError

EXPERIMENT = {"name": "x", "experiments": [{"corpus": "multi30k-en-de"}]}


def test_the_demo_is_loaded_only_when_no_experiments_are_given():
    demo = resolve({"training": {"max_epochs": "1"}})
    assert demo.config.name == "demo"
    assert (demo.recipes[0]["vr"].model.layers, demo.recipes[0]["vr"].training.max_epochs) == (2, 1)
    assert resolve(EXPERIMENT).recipes[0]["vr"].model.layers is None


def test_precedence_runs_from_preset_to_system():
    resolved = resolve(
        {
            "extends": "multi30k",
            "retrieval": {"m": 1},
            "decoding": {"beam": 1, "length_penalty": "1e-1"},
            "systems": {
                "vr_m3": {"extends": "vr", "retrieval": {"m": 3}},
                "literal": {"extends": "vr_m3", "retrieval": {"own_photo": True}},
            },
            "experiments": [
                {"corpus": "c", "systems": ["vr", "literal"], "retrieval": {"m": 2}},
                {"corpus": "c", "systems": ["vr"], "decoding": {"beam": 2}},
            ],
        },
        Path("folder/mine.yaml"),
    )
    first, second = resolved.recipes
    assert resolved.config.name == "mine"
    assert [r.retrieval.m for r in (second["vr"], first["vr"], first["literal"])] == [1, 2, 3]
    assert (first["literal"].image_source, first["literal"].retrieval.own_photo) == (
        "retrieved",
        True,
    )
    assert (second["vr"].decoding.beam, second["vr"].decoding.length_penalty) == (2, 0.1)
    assert first["vr"].tokenising.lowercase


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trainng": {}}, "unknown setting `trainng`. Did you mean `training`"),
        ({"training": {"max_epoch": 1}}, "`training.max_epoch`. Did you mean `max_epochs`"),
        ({"beam": 3}, "`beam`. It belongs in another section"),
        ({"systems": {"unused": {"retrieval": {"n": 1}}}}, "`systems.unused.retrieval.n`"),
        ({"training": {"batch_tokens": 0}}, "`training.batch_tokens`.*greater than 0"),
        ({"training": {"patience": 0}}, "`training.patience` must be at least 1"),
        ({"training": 3}, "`training` must be a mapping"),
        ({"model": {"size": "huge"}}, "'tiny', 'base' or 'big'"),
        ({"model": {"heads": 3}}, "no multiple of 3 heads"),
        ({"images": {"photos": "p"}}, "--config: `images.0.captions` is missing$"),
        ({"corpora": {"c": {"source": False}}}, "Put it in quotes"),
        (
            {"corpora": {"c": {"source": "en.", "target": "de", "train": "a"}}},
            "not a language code",
        ),
        ({"name": "../out"}, "cannot be a name"),
        ({"extends": "nothing"}, "unknown preset `nothing`. Choose from: .*multi30k"),
        ({"experiments": [{"corpus": "c", "systems": ["vrr"]}]}, "unknown system `vrr`"),
        ({"systems": {"vr": {"extends": "vr"}}}, "in a circle"),
    ],
)
def test_bad_settings_are_explained(change, message):
    with pytest.raises(UserError, match=f"(?s)^in mine.yaml.*{message}"):
        resolve(EXPERIMENT | change, Path("mine.yaml"))


def test_the_conda_environment_has_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    environment = yaml.safe_load((ROOT / "envs/uvr-nmt.yaml").read_text())["dependencies"][-1][
        "pip"
    ]
    assert environment == [name for name in project if not name.startswith("snakemake")]
