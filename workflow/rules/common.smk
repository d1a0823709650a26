# The plan, the command that runs a job, and what happens before and after a run.

import os
import re
import shlex
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from uvr_nmt.config import load_config, read_yaml
from uvr_nmt.errors import UserError
from uvr_nmt.util.lifetime import locked, stop_on_signals
from uvr_nmt.locations import ENVS, PACKAGE
from uvr_nmt.pipeline import resources
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.pipeline.record import check_results_folder, write_record
from uvr_nmt.pipeline.stage import STAGES
from uvr_nmt.pipeline.stages.checks import Checking
from uvr_nmt.pipeline.stages.training import Train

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
    for notice in filter(None, (resources.disk_notice(PLAN), resources.by_hand_notice(PLAN))):
        print(notice, file=sys.stderr)

RESULTS, WORK, LOGS = PLAN.results, PLAN.work, PLAN.results / "logs"
CACHE = os.environ.get("SNAKEMAKE_OUTPUT_CACHE")
CACHE = Path(CACHE).absolute() if CACHE else None
ENVIRONMENT = str(ENVS / "uvr-nmt.yaml")
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = shlex.quote(sys.executable)
if IN_CONDA:  # it gets this package alone, and not the others that are installed beside it
    PYTHON = "PYTHONPATH=%s python" % shlex.quote(str(WORK.absolute() / "package"))
# The call goes to standard input, since Linux limits an argument to 128 kB.
COMMAND = "printf %%s {params.call:q} | UVR_PARENT=$PPID %s -m uvr_nmt.pipeline - {log:q}" % (
    PYTHON.replace("{", "{{").replace("}", "}}")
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
