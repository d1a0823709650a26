import json
import subprocess

import pytest
import torch

from support import ROOT, uvr
from uvr_nmt import Translator

PYTHON = ROOT / "results/benchmarks/peers/bin/python"
SCORE = """
import argparse, json, sys, torch
from fairseq.models.transformer import TransformerModel
torch.serialization.add_safe_globals([argparse.Namespace])
hub = TransformerModel.from_pretrained(sys.argv[1], "checkpoint.pt").eval()
source, previous = map(torch.tensor, json.loads(sys.argv[2]))
print(json.dumps(hub.models[0](source, None, previous)[0].tolist()))
"""


def test_fairseq_computes_the_same_logits_from_an_export(finished, tmp_path):
    if not PYTHON.exists():
        pytest.skip("needs fairseq, which the benchmarks install")
    assert uvr("export-fairseq", finished.model("text"), "--out", tmp_path / "out").returncode == 0
    tokens = [[[9, 5, 30, 7, 2]], [[2, 12, 6, 20]]]
    command = [PYTHON, "-c", SCORE, tmp_path / "out", json.dumps(tokens)]
    theirs = torch.tensor(json.loads(subprocess.check_output(command).splitlines()[-1]))
    model = Translator.load(finished.model("text"), "cpu", "fp32").model
    ours = model(*map(torch.tensor, tokens)) @ model.embedding.weight.T
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_export_refuses_image_models_and_folders_in_use(finished, tmp_path):
    assert "reads images" in uvr("export-fairseq", finished.model("vr"), "--out", tmp_path).stderr
    (tmp_path / "mine").touch()
    assert "not empty" in uvr("export-fairseq", finished.model("text"), "--out", tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
