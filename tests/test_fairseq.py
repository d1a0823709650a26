"""Against real fairseq, which `make fairseq` installs."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from support import ROOT, Project, read_tsv, resolve, uvr
from uvr_nmt import Translator, UserError
from uvr_nmt.interop.fairseq import engine
from uvr_nmt.interop.fairseq.export import export
from uvr_nmt.settings import Decoding
from uvr_nmt.util.reading import read_json, read_lines

LOGITS = """
import json, sys, torch
from fairseq import checkpoint_utils
(model,), _ = checkpoint_utils.load_model_ensemble([sys.argv[1]], {"data": sys.argv[2]})
source, previous = map(torch.tensor, json.loads(sys.argv[3]))
print(json.dumps(model.eval()(source, None, previous)[0].log_softmax(2).tolist()))
"""
TRUSTING = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}  # these tests make every file that it opens


@pytest.fixture(scope="module")
def python():
    found = sorted(ROOT.glob(".venv/cache/fairseq_env/*/ready"))
    if not found:
        pytest.skip("needs fairseq: `make fairseq` first")
    return found[-1].with_name("env") / "bin/python"


@pytest.fixture(scope="module")
def trained(python, tmp_path_factory, scenes, resnet_weights):
    project = Project(tmp_path_factory.mktemp("fairseq") / "a b", scenes, resnet_weights)
    project.config |= {"engine": "fairseq", "fairseq_python": str(python)}
    project.config["training"] |= {"max_epochs": None, "max_updates": 200, "validate_every": 100}
    result = project.run()
    assert result.returncode == 0, result.stdout
    return project


def assert_same_log_probabilities(python, checkpoint, folder):
    tokens = [[[9, 5, 30, 7, 2]], [[2, 12, 6, 20]]]
    *_, last = engine.run(
        python, "-c", LOGITS, checkpoint, checkpoint.parent, json.dumps(tokens), **TRUSTING
    )
    model = Translator.load(folder, "cpu", "fp32").models[0].model
    ours = model.logits(model(*map(torch.tensor, tokens))).log_softmax(2)
    torch.testing.assert_close(ours, torch.tensor(json.loads(last)), atol=1e-4, rtol=0)


def test_fairseq_trains_and_decodes_into_our_folders(trained):
    for row in read_tsv(trained.results / "scores.tsv"):
        assert float(row["bleu"]) > 30
        folder = trained.model(row["system"])
        assert read_json(folder / "model.json")["training"]["engine"] == "fairseq"
        assert [row["update"] for row in read_tsv(folder / "learning_curve.tsv")] == ["100", "200"]
    assert len(list(trained.results.glob("work/translate/*"))) == 2


@pytest.mark.parametrize("system", ["text", "vr"])
def test_both_engines_agree_on_the_same_weights(python, trained, system):
    translator = Translator.load(trained.model(system), "cpu", "fp32")
    lines = list(read_lines(trained.data / "train.en"))
    lines += [" ".join(line.split()[::-1]) for line in lines[:60]]  # on which it is unsure
    settings = Decoding(beam=5, safeguards=False)  # fairseq's search bars no loops
    ours = translator.search(lines, None, settings, n_best=1)
    translator.engine = partial(engine.search, python, "cpu", translator.models[0].vocabularies)
    theirs = translator.search(lines, None, settings, n_best=1)
    same = [(a, b) for (a,), (b,) in zip(ours, theirs, strict=True) if a.text == b.text]
    assert len(same) >= 0.99 * len(lines)
    assert np.abs([a.score - b.score for a, b in same]).max() < 1e-4


def test_fairseq_computes_the_same_from_an_export(python, trained, tmp_path):
    assert uvr("export-fairseq", trained.model("text"), "--out", tmp_path / "out").returncode == 0
    assert_same_log_probabilities(python, tmp_path / "out/checkpoint.pt", trained.model("text"))


def test_a_users_own_checkpoint_is_imported(python, scenes, tmp_path):
    """With fairseq's defaults: a vocabulary for each language, and no weights shared."""
    preprocess = (
        f"-m fairseq_cli.preprocess -s en -t de --trainpref {scenes}/train "
        f"--validpref {scenes}/dev --destdir {tmp_path}"
    )
    shape = " ".join(
        f"--{side}-embed-dim 32 --{side}-ffn-embed-dim 48 "
        f"--{side}-attention-heads 2 --{side}-layers {n}"
        for side, n in (("encoder", 2), ("decoder", 1))
    )
    train = (
        f"-m fairseq_cli.train {tmp_path} --arch transformer {shape} --optimizer adam --lr 0.01 "
        f"--max-tokens 600 --max-update 150 --disable-validation --save-dir {tmp_path} "
        "--no-epoch-checkpoints --cpu --save-interval 99 --num-workers 0"
    )
    for command in (preprocess, train):
        subprocess.run(
            [python, *command.split()], check=True, capture_output=True, env=os.environ | TRUSTING
        )
    checkpoint, out = tmp_path / "checkpoint_last.pt", tmp_path / "imported"
    result = uvr("import-fairseq", checkpoint, "--out", out, "--tokeniser", "none")
    assert result.returncode == 0, result.stderr
    assert_same_log_probabilities(python, checkpoint, out)
    (output,) = Translator.load(out).translate(["The child sees the red circle at Hogwarts"])
    assert output.startswith("Das Kind sieht")
    assert "Hogwarts" in output


def test_an_export_comes_back_whole(finished, tmp_path):
    uvr("export-fairseq", finished.model("text"), "--out", tmp_path / "out")
    assert (
        uvr("import-fairseq", tmp_path / "out/checkpoint.pt", "--out", tmp_path / "back").returncode
        == 0
    )
    lines = list(read_lines(finished.data / "train.en"))[:20]
    a, b = (  # a checkpoint has no profile, so it would protect other spans
        Translator.load(f, "cpu", "fp32").search(lines, None, Decoding(safeguards=False), n_best=5)
        for f in (finished.model("text"), tmp_path / "back")
    )
    assert a == b


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda stored, folder: stored.update(extra=Touching(folder / "ran")),
            "cannot be read safely",
        ),
        (
            lambda stored, folder: setattr(stored["args"], "activation_fn", "gelu"),
            "activation_fn is gelu",
        ),
        (
            lambda stored, folder: stored["model"].update(
                {"encoder.embed_positions.weight": torch.ones(1)}
            ),
            "it has encoder.embed_positions.weight",
        ),
        (lambda stored, folder: (folder / "dict.de.txt").write_text("a 1\n"), "has 5 tokens"),
    ],
)
def test_import_refuses_what_it_cannot_honour(finished, tmp_path, spoil, message):
    export(finished.model("text"), tmp_path)
    stored = torch.load(tmp_path / "checkpoint.pt", weights_only=False)
    spoil(stored, tmp_path)
    torch.save(stored, tmp_path / "checkpoint.pt")
    assert (
        message
        in uvr("import-fairseq", tmp_path / "checkpoint.pt", "--out", tmp_path / "out").stderr
    )
    assert not {"ran", "out"} & {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "change",
    [
        {"training": {"precision": "bf16"}},
        {"training": {"average_last": 3}},
        {"training": {"optimiser": "muon"}},
        {"processes": 2},
    ],
)
def test_the_engine_refuses_settings_that_it_cannot_honour(change):
    with pytest.raises(UserError, match="fairseq cannot honour"):
        resolve({"name": "x", "experiments": [{"corpus": "c"}], "engine": "fairseq"} | change)


def test_export_refuses_image_models_and_folders_in_use(finished, tmp_path):
    assert "reads images" in uvr("export-fairseq", finished.model("vr"), "--out", tmp_path).stderr
    (tmp_path / "mine").touch()
    assert "not empty" in uvr("export-fairseq", finished.model("text"), "--out", tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
