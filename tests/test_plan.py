import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from support import ROOT, resolve, snakemake
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.util.reading import read_json


def work(plan):
    return {(job.rule.name, job.out.name) for job in plan if job.out.is_relative_to(plan.work)}


def test_two_experiments_cannot_share_a_place(project):
    project.config["experiments"].append({"corpus": "toy", "training": {"max_epochs": 1}})
    with pytest.raises(UserError, match="two experiments would both write"):
        project.plan()


def multi30k(tmp_path, systems, **more):
    experiments = [{"corpus": "multi30k-en-de", "systems": systems}]
    config = {"name": "x", "data_dir": tmp_path, "cache_dir": tmp_path, "experiments": experiments}
    return make_plan(resolve(config | more))


def test_text_systems_need_no_photos(tmp_path):
    assert not multi30k(tmp_path, ["text"]).jobs.keys() & {"photos", "resnet", "features", "topics"}


def test_coco_downloads_itself(tmp_path):
    downloads = multi30k(tmp_path, ["vr"], images="coco-val2017").jobs["fetch"].values()
    urls = {job.download.url.rpartition("/")[2] for job in downloads}
    assert {"val2017.zip", "annotations_trainval2017.zip", "train.en.gz"} <= urls


def test_official_features_stand_in_for_photos(tmp_path):
    (tmp_path / "multi30k/features").mkdir(parents=True)
    np.save(tmp_path / "multi30k/features/train-resnet50-avgpool.npy", np.zeros((1, 1)))
    stages = multi30k(tmp_path, ["vr"]).jobs.keys()
    assert stages & {"import_features", "features", "resnet"} == {"import_features"}


def test_found_and_downloaded_files_are_the_same_work(shared, tmp_path):
    found = multi30k(tmp_path, ["text"], data_dir=shared)
    assert "fetch" not in found.jobs
    assert work(found) == work(multi30k(tmp_path, ["text"]))


@pytest.mark.parametrize(
    "preset", sorted((ROOT / "workflow/presets").iterdir()), ids=lambda p: p.stem
)
def test_presets_plan(shared, preset):
    config = yaml.safe_load(preset.read_text()) | {"data_dir": shared, "missing_images": "skip"}
    plan = make_plan(resolve(config, preset))
    assert plan.results.name == preset.stem
    assert plan.jobs["scores"][""].rows


@pytest.mark.parametrize(
    "command",
    [
        ["-m", "snakemake", "-n", "-s", ROOT / "Snakefile"],
        ["-c", "from uvr_nmt.cli import main; main()", "--help"],
    ],
    ids=["dry run", "help"],
)
def test_quick_commands_import_no_torch(tmp_path, command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *command], capture_output=True, text=True, cwd=tmp_path
    )
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "uvr_nmt.settings" in modules
    assert "torch" not in modules


def test_own_photos_and_the_table_share_their_features(shared, tmp_path):
    plan = multi30k(tmp_path, ["vr", "mmt"], data_dir=shared, missing_images="skip")
    vr, mmt = (job.pairs.images.features for job in plan.jobs["train"].values())
    assert vr == mmt


def test_the_documented_stage_runs_and_a_wrong_argument_is_a_type_error(tmp_path):
    stage = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.S)[0]
    (tmp_path / "text").write_text("a b a\n")
    (tmp_path / "example.py").write_text(f"""
from dataclasses import dataclass
from pathlib import Path
from uvr_nmt.pipeline.stage import Cost, Output, Rule, Stage
from uvr_nmt.pipeline.stages.text import count_tokens
from uvr_nmt.util.atomic import write_json
{stage}
CountWords(Path("text")).run()
CountWords(text=3)
""")
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)
    assert read_json(tmp_path / "counts.json") == {"a": 2, "b": 1}
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "example.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"error: (Argument .*?) has", report) == ['Argument "text" to "CountWords"']


def test_only_stage_targets_need_snakemakes_private_method(tmp_path):
    for name in ("workflow/rules", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    rules = tmp_path / "workflow/rules/targets.smk"
    rules.write_text(rules.read_text().replace("_prepare_dag", "_renamed"))
    assert snakemake("--dry-run", cwd=tmp_path, root=tmp_path).returncode == 0
    refused = snakemake("bpe", "--dry-run", cwd=tmp_path, root=tmp_path)
    assert "cannot take `bpe` as a target" in refused.stdout
