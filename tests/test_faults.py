"""Real jobs, in real processes, that are killed, starved of disk, continued or shared out."""

import logging
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from support import Project, read_tsv, run_job, stage_command, wait_for
from uvr_nmt.errors import UserError
from uvr_nmt.vision import resnet


def training_job(project, **training):
    project.only_text().config["training"] |= training
    plan = project.plan()
    (job,) = plan.jobs["train"].values()
    run_job(plan, job, only_needs=True)
    return job


def finish(job):
    result = subprocess.run(stage_command(job), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def stored(job):
    return (job.out / "model/model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, scenes, resnet_weights):
    project = Project(tmp_path_factory.mktemp("faults"), scenes, resnet_weights)
    job = training_job(project, max_updates=200, validate_every=20)
    finish(job)
    return job, stored(job)


@pytest.mark.parametrize(
    ("how", "when"),
    [
        (signal.SIGKILL, "state.pt"),
        (signal.SIGTERM, "update-40*"),
        (signal.SIGKILL, ".partial-*state.pt"),
    ],
    ids=["SIGKILL", "SIGTERM", "mid-checkpoint"],
)
def test_a_killed_training_resumes_to_the_same_weights(unbroken, how, when):
    job, expected = unbroken
    shutil.rmtree(job.out)
    resume = job.out / "resume"
    with subprocess.Popen(stage_command(job), stderr=subprocess.DEVNULL) as process:
        wait_for((resume / "state.pt").exists)
        while process.poll() is None and not any(resume.glob(when)):
            pass
        process.send_signal(how)
    assert process.returncode == -how
    assert "resuming after update" in finish(job)
    assert stored(job) == expected
    assert not resume.exists()


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP], ids=lambda x: x.name
)
def test_jobs_end_with_their_run_and_the_same_command_resumes(project, how):
    training_job(project, max_epochs=10**6, max_updates=None, validate_every=20, patience=None)
    command = [
        Path(sys.executable).with_name("uvr"),
        "run",
        "train",
        "--configfile",
        project.save(),
    ]

    def log():
        return "".join(path.read_text() for path in project.results.glob("logs/train/*"))

    for progress in ("update 40,", "resuming after update"):
        with subprocess.Popen(command, cwd=project.folder, stderr=subprocess.DEVNULL) as run:
            try:
                wait_for(lambda progress=progress: progress in log())
                jobs = psutil.Process(run.pid).children(recursive=True)
                if how == signal.SIGKILL:
                    assert "another run is using" in project.run("train").stdout
            finally:
                run.send_signal(how)
        wait_for(lambda jobs=jobs: all(map(has_ended, jobs)))
        assert jobs


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_waits_for_its_twin_and_takes_its_result(unbroken):
    job, expected = unbroken
    shutil.rmtree(job.out)
    with subprocess.Popen(stage_command(job), stderr=subprocess.DEVNULL):
        wait_for((job.out / ".lock").exists)
        assert "update" not in finish(job)
    assert stored(job) == expected


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_stops_training_and_it_resumes(unbroken):
    job, expected = unbroken
    shutil.rmtree(job.out)
    with subprocess.Popen(stage_command(job), stderr=subprocess.PIPE, text=True) as process:
        state = job.out / "resume/state.pt"
        wait_for(state.exists)
        half = state.stat().st_size // 2  # from now on a write fails partway, as on a full disk
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (half, half))
        message = process.stderr.read()
    assert process.returncode == 1
    assert "error: " in message
    assert "Traceback" not in message
    assert "resuming after update" in finish(job)
    assert stored(job) == expected


@pytest.mark.parametrize(
    ("change", "goes_on"),
    [
        ({}, True),
        ({"schedule": "linear"}, False),
        ({"warmup": 11}, False),
        ({"weight_decay": 0}, False),
    ],
)
def test_a_raised_limit_goes_on_only_from_the_same_recipe(project, caplog, change, goes_on):
    caplog.set_level(logging.INFO, "uvr_nmt")
    recipe = {"schedule": "inverse_sqrt", "warmup": 10, "validate_every": 10, "average_last": 3}
    training_job(project, **recipe, max_updates=25)
    (short,) = project.run_here("train")
    training_job(project, **change, max_updates=40)
    (longer,) = project.run_here("train")
    assert ("resuming after update 25" in caplog.text) == goes_on
    if goes_on:
        continued = stored(longer)
        shutil.rmtree(short.out)
        project.run_here("train")
        assert stored(longer) == continued


@pytest.mark.parametrize("accumulate", [1, 4])
def test_two_processes_make_the_updates_of_one(project, accumulate):
    project.config["model"]["dropout"] = 0
    how = {"max_updates": 6, "precision": "fp32", "learning_rate": 1e-3, "batch_tokens": 150}
    results = []
    for project.config["processes"] in (1, 2):
        job = training_job(project, **how, accumulate=accumulate)
        assert f"in {project.config['processes']} process" in finish(job)
        (row,) = read_tsv(job.out / "model/learning_curve.tsv")
        results.append((load_file(job.out / "model/model.safetensors"), row))
    (one, first), (two, second) = results
    assert first["tokens"] == second["tokens"]
    assert float(first["loss"]) == pytest.approx(float(second["loss"]), rel=1e-5)
    for name in one:
        if not name.endswith("key_value.bias"):  # a key's bias has only rounding for a gradient
            torch.testing.assert_close(one[name], two[name], atol=5e-5, rtol=0)


def test_feature_extraction_resumes(project, monkeypatch):
    project.config["missing_images"] = "skip"
    for photo in sorted((project.data / "photos").iterdir())[20:]:
        photo.unlink()
    (job,) = project.run_here("features")
    expected = (job.out / "features.npy").read_bytes()
    shutil.rmtree(job.out)
    files = job.files.read_text().split()
    load, loaded, failing = resnet.load_pixels, [], {files[13]}

    def watched(path):
        if path.name in failing:
            raise UserError("the disk went away")
        loaded.append(path.name)
        return load(path)

    monkeypatch.setattr(resnet, "load_pixels", watched)
    with pytest.raises(UserError):
        project.run_here("features")
    assert not (job.out / "features.npy").exists()
    failing.clear()
    loaded.clear()
    project.run_here("features")
    assert set(loaded) == set(files[12:])
    assert (job.out / "features.npy").read_bytes() == expected
