# The plan, and the few functions by which rules read it.

import os
import shlex
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from uvr_nmt.config import load_config, read_yaml
from uvr_nmt.errors import UserError
from uvr_nmt.lifetime import locked, stop_on_signals
from uvr_nmt.locations import ENVS, PACKAGE
from uvr_nmt.plan import make_plan, resources
from uvr_nmt.plan.disk import by_hand_notice, disk_notice
from uvr_nmt.plan.record import check_results_folder, write_record
from uvr_nmt.stages import PUBLISHED

STARTED, UNTIL_EXIT = time.time(), ExitStack()
try:
    FILE = next(map(Path, workflow.config_settings.configfiles), None)
    if FILE:
        read_yaml(FILE)  # Snakemake's own reading lets a repeated key pass
    RESOLVED = load_config(config, FILE)
    PLAN = make_plan(RESOLVED, allow_missing=True)
    check_results_folder(PLAN.results, FILE)
    MISSING = "\n".join(PLAN.missing.values())
    if PLAN.missing.keys() - PLAN.by_hand:
        raise UserError(MISSING)
except UserError as error:
    sys.exit(f"error: {error}")

if workflow.is_main_process:
    for notice in filter(None, (disk_notice(PLAN), by_hand_notice(PLAN))):
        print(notice, file=sys.stderr)

RESULTS, WORK, DOWNLOADS = PLAN.results, PLAN.work, PLAN.downloads
LOGS = RESULTS / "logs"
CACHE = os.environ.get("SNAKEMAKE_OUTPUT_CACHE")
ENVIRONMENT = str(ENVS / "uvr-nmt.yaml")
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = shlex.quote(sys.executable)
if IN_CONDA:  # it gets this package alone, and not the others that are installed beside it
    PYTHON = "PYTHONPATH=%s python" % shlex.quote(str(WORK.absolute() / "package"))
STAGES = "UVR_PARENT=$PPID %s -m uvr_nmt.stages" % PYTHON.replace("{", "{{").replace("}", "}}")
STAGE = "%s {params.call:q} {log:q}" % STAGES
# For a call that grows with the study, since Linux limits an argument to 128 kB.
LONG_STAGE = "printf %%s {params.call:q} | %s - {log:q}" % STAGES

# Rules that can find bad input run first, so that nobody waits for a training to hear of it.
CHECKS_TEXT, CHECKS_PHOTOS = 20, 10


wildcard_constraints:
    job=r"[^/]+-[0-9a-f]{12}(-[0-9a-f]{8})?",
    run=r"[^/]+/[^/]+/seed\d+",


def job_of(name, wildcards):
    """A cluster's node makes the plan anew, and so may not find the job that it was sent."""
    if job := PLAN.jobs[name].get("/".join(wildcards)):
        return job
    raise WorkflowError("The config or its files have changed since this run began. Run it again.")


def needs(name):
    return lambda wildcards: job_of(name, wildcards).needs


def checks_passed(wildcards):
    """What a training waits for. A finished one does not, so that a new check reruns nothing."""
    finished = (job_of("train", wildcards).out / "job.json").exists()
    return [] if finished else [job.out / "check.json" for job in PLAN.jobs["check"].values()]


def call(name, record=True):
    """Snakemake does not track a param that takes `input`, so a new path or device reruns nothing.

    All that does matter is in the name of the job's folder.
    """
    cache = Path(CACHE).absolute() if CACHE else None
    return lambda wildcards, input: job_of(name, wildcards).call(record, cache)


def key(name):
    """For an output with a fixed name: this param reruns its rule when its key or code changes."""
    return lambda wildcards: job_of(name, wildcards).key + job_of(name, wildcards).code


def cores(name):
    return lambda wildcards: resources.threads(PLAN.config, job_of(name, wildcards))


def gpus(name):
    return lambda wildcards: resources.gpus(PLAN.config, job_of(name, wildcards))


def memory(name):
    return lambda wildcards, input, attempt: resources.memory_mb(
        name, job_of(name, wildcards), attempt
    )


def minutes(name):
    return lambda wildcards, input, attempt: resources.minutes(
        PLAN.config, name, job_of(name, wildcards), attempt
    )


def begin():
    if PLAN.by_hand:  # only now, so that a dry run can show the whole plan without them
        sys.exit(f"error: {MISSING}")
    if not UNTIL_EXIT.enter_context(locked(RESULTS, wait=False)):
        sys.exit(f"error: {RESULTS}: another run is using this folder")
    stop_on_signals()
    write_record(PLAN, RESOLVED, FILE)
    if IN_CONDA:
        link = WORK / "package" / PACKAGE.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE)


def show_scores():
    from uvr_nmt.evaluation.table import print_round_trip, print_scores

    for job in PLAN.jobs["publish_model"].values():
        if (job.out / "round_trip.json").exists():
            print_round_trip(job.out / "round_trip.json")
    if (RESULTS / "scores.tsv").exists():
        print_scores(RESULTS / "scores.tsv")
    if (RESULTS / "report.html").exists():
        print("The report is", RESULTS / "report.html")


def show_errors():
    """Repeat what stopped this run, which Snakemake's own report has pushed off the screen."""
    for log in LOGS.rglob("*.log"):
        _, marker, message = log.read_text(encoding="utf-8").partition("error: ")
        if marker and log.stat().st_mtime >= STARTED:
            print(f"\n{marker}{message}", file=sys.stderr)
