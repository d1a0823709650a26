# The plan, and the few functions by which rules read it.

import shlex
import sys
import time
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from uvr_nmt.config import load_config
from uvr_nmt.errors import UserError
from uvr_nmt.plan import make_plan

STARTED = time.time()
ROOT = Path(workflow.basedir)
try:
    PLAN = make_plan(
        load_config(
            config,
            file=next(map(Path, workflow.config_settings.configfiles), None),
            demo=ROOT / "config.yaml",
            presets=ROOT / "workflow" / "presets",
        )
    )
except UserError as error:
    sys.exit(f"error: {error}")

RESULTS, WORK, DOWNLOADS = PLAN.results, PLAN.work, PLAN.downloads
LOGS = RESULTS / "logs"
ENVIRONMENT = str(ROOT / "envs" / "uvr-nmt.yaml")
if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    PACKAGE = shlex.quote(str(ROOT / "workflow"))
    PYTHON = f"PYTHONPATH={PACKAGE} python"
else:
    PYTHON = shlex.quote(sys.executable)
STAGE = "%s -m uvr_nmt.stages --call={params.call:q} --log={log:q}" % PYTHON

# Rules that can find bad input run first, so that nobody waits for a training to hear of it.
CHECKS_TEXT, CHECKS_PHOTOS = 20, 10


wildcard_constraints:
    job=r"[^/]+-[0-9a-f]{12}",
    run=r"[^/]+/[^/]+/seed\d+",


def job_of(stage, wildcards):
    return PLAN.jobs[stage]["/".join(wildcards)]


def needs(stage):
    return lambda wildcards: job_of(stage, wildcards).needs


def call(stage):
    """Snakemake does not track a param that takes `input`, so a new path or device reruns nothing.

    All that does matter is in the job's key, which is part of its folder's name.
    """
    return lambda wildcards, input: job_of(stage, wildcards).call


def key(stage):
    """For an output with a fixed name: this param reruns its rule when the key changes."""
    return lambda wildcards: job_of(stage, wildcards).key


def show_scores():
    from uvr_nmt.evaluation.table import print_scores

    if (RESULTS / "scores.tsv").exists():
        print_scores(RESULTS / "scores.tsv")


def show_errors():
    """Repeat what stopped this run, which Snakemake's own report has pushed off the screen."""
    for log in LOGS.rglob("*.log"):
        _, marker, message = log.read_text(encoding="utf-8").partition("error: ")
        if marker and log.stat().st_mtime >= STARTED:
            print(f"\n{marker}{message}", file=sys.stderr)
