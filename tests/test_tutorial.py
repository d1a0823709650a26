"""The tutorial's commands and the Python page's examples, as they stand in the docs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, uvr
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines


def code_in(page, language):
    return re.findall(
        f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    )


@pytest.fixture(scope="module")
def followed(tmp_path_factory, scenes, resnet_weights):
    folder = tmp_path_factory.mktemp("tutorial")
    for name in ("train.en", "train.de"):
        shutil.copy(scenes / name, folder)
    shutil.copytree(scenes / "photos", folder / "photos")
    rows = zip(
        read_lines(scenes / "captions.images"), read_lines(scenes / "captions.en"), strict=True
    )
    write_lines(folder / "captions.csv", ["image,caption", *map(",".join, rows)])
    quick = f"--config resnet_weights={resnet_weights} 'model={{layers: 1, width: 32}}'"
    quick += " 'training={max_epochs: 30, batch_tokens: 300}'"
    script = re.sub(
        "^uvr run.*", rf"\g<0> {quick}", "".join(code_in("tutorial.md", "sh")), flags=re.MULTILINE
    )
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    result = subprocess.run(
        ["bash", "-e", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return folder, result.stdout


def test_the_tutorial_ends_in_a_translation_and_its_explanation(followed):
    folder, output = followed
    assert output.splitlines()[-1].startswith("Das Kind")
    assert output.splitlines()[-1] in (folder / "explanation.html").read_text("utf-8")


def test_the_python_examples_run(followed, monkeypatch):
    monkeypatch.chdir(followed[0])
    names = {}
    exec("".join(code_in("python.md", "python")), names)
    assert names["translations"][0].startswith("Das Kind")
    assert "red-circle" in names["found"].images[0]
    assert names["fused"].shape == names["states"].shape


def test_the_explanation_shows_in_a_browser_and_text_stays_text(followed, page):
    folder = followed[0]
    sentence = "The red circle <script>document.title = 'ran'</script> &amp; <img src=x>"
    uvr("explain", "results/mine/models/mine/vr/seed1", sentence, "--out", "odd.html", cwd=folder)
    page.goto((folder / "odd.html").as_uri())
    assert page.inner_text("h1") == sentence
    assert page.title().startswith("The red circle")
    assert sorted(page.locator("#topics li").all_inner_texts()) == ["circle", "red"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [224] * 5
    for row in page.locator("tbody tr").all():
        gate, *attention = row.locator("td").all_inner_texts()
        assert 0 <= float(gate) <= 1
        assert sum(int(share.rstrip("%")) for share in attention) == pytest.approx(100, abs=3)
    assert page.locator("tbody th").all_inner_texts()[:3] == ["The", "red", "circle"]
