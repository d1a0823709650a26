import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, read_tsv, wait_for
from uvr_nmt.pipeline import resources
from uvr_nmt.util.atomic import write_lines

PROFILES = ROOT / "workflow/profiles"


def squeue(*options):
    return subprocess.check_output(["squeue", "--noheader", *options], text=True)


def test_slurm_runs_the_workflow_and_a_cancelled_training_resumes(project):
    if os.environ.get("UVR_TEST_SLURM") != "1":
        pytest.skip("submits jobs: set UVR_TEST_SLURM=1, on a cluster such as .ci/slurm starts")
    project.only_text().config["training"] |= {"max_updates": 600}
    options = "--slurm-status-command squeue --slurm-no-account"
    options += " --slurm-init-seconds-before-status-checks 1"
    options += " --seconds-between-status-checks 1 --max-threads 1 --latency-wait 1"
    with ThreadPoolExecutor() as pool:
        run = pool.submit(project.run, "--profile", PROFILES / "slurm", *options.split())
        wait_for(
            lambda: run.done() or any(project.results.glob("work/train/*/resume/state.pt")), 600
        )
        assert not run.done(), run.result().stdout
        job, memory = squeue("--states=R", "--format=%i %m").split()
        subprocess.run(["scancel", job], check=True)
    assert run.result().returncode == 0, run.result().stdout
    assert int(memory.rstrip("M")) > 4000
    assert "resuming after update" in next(project.results.glob("logs/train/*")).read_text()
    assert float(read_tsv(project.results / "scores.tsv")[0]["bleu"]) > 30


def fake(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def test_the_generic_profile_submits_each_job_with_its_resources(project, tmp_path):
    record = tmp_path / "submitted"
    fake(
        tmp_path,
        "qsub",
        f'echo "$@" >> {record}; for last; do :; done; sh "$last" >&2; echo 7.head',
    )
    path = fake(tmp_path, "qstat", "echo qstat: Unknown Job Id $2 >&2; exit 153")
    options = ("--profile", PROFILES / "cluster-generic", "--seconds-between-status-checks", "1")
    result = project.only_text().run("bpe", *options, PATH=path, UVR_SCHEDULER="pbs")
    assert result.returncode == 0, result.stdout
    asked = re.findall(r"-N uvr-(\w+) -l walltime=(\S+) -l select=1:ncpus=(\d)", record.read_text())
    assert asked == [
        *[("letters", "0:10:00", "1")] * 2,
        ("tokenise", "0:10:00", "2"),
        ("bpe", "0:15:00", "1"),
    ]
    assert any(project.results.glob("work/bpe/*/bpe.codes"))


@pytest.mark.parametrize(
    ("scheduler", "commands", "reply", "asked", "running", "ended"),
    [
        (
            "sge",
            "qsub qstat",
            "42",
            "-pe smp 4 -l h_rt=1:30:00,mem_free=2000M,gpu=2",
            "job_number: 42",
            "Following jobs do not exist",
        ),
        (
            "pbs",
            "qsub qstat",
            "42",
            "walltime=1:30:00 -l select=1:ncpus=4:mem=8000mb:ngpus=2",
            "job_state = R",
            "job_state = F",
        ),
        (
            "lsf",
            "bsub bjobs",
            "Job <42> is submitted.",
            "-n 4 -W 90 -M 8000MB .* -gpu num=2",
            "RUN",
            "EXIT",
        ),
    ],
)
def test_each_scheduler_is_asked_in_its_own_words(
    tmp_path, scheduler, commands, reply, asked, running, ended
):
    def call(script, argument, command, answer):
        path = fake(tmp_path, command, f"echo \"$@\" > asked; echo '{answer}'")
        environment = os.environ | {"PATH": path, "UVR_SCHEDULER": scheduler}
        line = [sys.executable, PROFILES / "cluster-generic" / script, argument]
        return subprocess.check_output(line, cwd=tmp_path, env=environment, text=True).strip()

    (tmp_path / ".snakemake").mkdir()
    job = '{"rule": "train", "threads": 4, "resources": {"mem_mb": 8000, "runtime": 90, "gpu": 2}}'
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n# properties = {job}\n")
    submit, status = commands.split()
    assert call("submit.py", "job.sh", submit, reply) == "42"
    assert re.search(asked, (tmp_path / "asked").read_text())
    answers = [call("status.py", "42", status, each) for each in (running, "cannot connect", ended)]
    assert answers == ["running", "running", "success"]


def test_requests_grow_with_the_input_the_model_and_the_attempt(project):
    def asked(rule, attempt=1):
        plan = project.only_text().plan()
        job = next(iter(plan.jobs[rule].values()))
        return (
            resources.memory_mb(job, attempt),
            resources.minutes(job, attempt),
            resources.gpus(job),
        )

    small, tiny = asked("tokenise"), asked("train")
    assert all(a > b for a, b in zip(asked("tokenise", 2)[:2], small, strict=False))
    os.truncate(project.data / "train.en", 300 << 20)
    assert all(a > b for a, b in zip(asked("tokenise")[:2], small, strict=False))
    os.truncate(project.data / "train.en", 1000)
    project.config |= {"model": {"size": "big"}, "device": "cuda", "processes": 4}
    assert asked("train")[0] > 10 * tiny[0]
    assert (tiny[2], asked("train")[2], asked("translate")[2], asked("bpe")[2]) == (0, 4, 1, 0)


def test_a_training_is_held_to_one_node(project):
    project.only_text().config |= {"device": "cuda", "processes": 4}
    assert re.search(r"gpu=4, nodes=1", project.run("--dry-run").stdout)


def test_unsupervised_training_asks_for_time_by_its_length(project):
    def minutes(epochs):
        project.config["experiments"][0]["systems"] = ["unsupervised"]
        project.config["training"] = {"max_epochs": epochs}
        plan = project.plan()
        (job,) = plan.jobs["train"].values()
        write_lines(job.texts[0].train, ["x" * 10**7])
        return resources.minutes(job, 1)

    assert minutes(40) > 2 * minutes(4)


def test_the_stages_run_in_their_conda_environment(project):
    if os.environ.get("UVR_TEST_CONDA") != "1" or not shutil.which("conda"):
        pytest.skip("installs several GB: set UVR_TEST_CONDA=1, with conda on the PATH")
    project.config["experiments"] = [{"corpus": "toy", "systems": ["vr"]}]
    result = project.run("--sdm", "conda")
    assert result.returncode == 0, result.stdout
    (record,) = project.results.glob("work/train/*/job.json")
    assert '"torch"' in record.read_text()
    assert '"snakemake"' not in record.read_text()  # which only this test's own environment has
    assert float(read_tsv(project.results / "scores.tsv")[0]["bleu"]) > 0
    shutil.rmtree(project.folder / ".snakemake/conda")
