"""`uvr check`."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uvr_nmt.errors import UserError

if TYPE_CHECKING:
    from uvr_nmt.pipeline.plan import Plan

log = logging.getLogger(__name__)


def check(
    config: Annotated[Path, typer.Argument(help="A config file.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--config", metavar="KEY=VALUE", help="Override a setting. Repeat it for more."
        ),
    ] = None,
) -> None:
    """Say what each file will be used for, and find all that would stop a run."""
    import yaml

    from uvr_nmt.config import load_config, merge, read_yaml
    from uvr_nmt.pipeline.planner import make_plan

    pairs = (override.partition("=") for override in overrides or ())
    given = merge(read_yaml(config), {key: yaml.safe_load(value) for key, _, value in pairs})
    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(load_config(given | {"results_dir": scratch}, config), allow_missing=True)
        for files, purposes in plan.uses.items():
            lines = (f"  {purpose} ({', '.join(systems)})" for purpose, systems in purposes.items())
            log.info("\n".join([f"{files}:", *lines]))
        problems = [*plan.missing.values(), *_run_checks(plan)]
    if problems:
        raise UserError("\nerror: ".join(dict.fromkeys(problems)))
    log.info(f"{config}: no problem was found")


def _run_checks(plan: "Plan") -> list[str]:
    """Run the workflow's own first jobs here, each if what it needs could be made."""
    from uvr_nmt.pipeline.runner import read_call
    from uvr_nmt.pipeline.stage import Stage, files_in
    from uvr_nmt.pipeline.stages.bilingual import FindWords
    from uvr_nmt.pipeline.stages.checks import Check, Checking
    from uvr_nmt.pipeline.stages.corpus import Monolingual
    from uvr_nmt.pipeline.stages.images import ImportFeatures, ListPhotos, Resnet
    from uvr_nmt.pipeline.stages.sources import Fetch

    outcomes: dict[Path, bool] = {}
    problems: list[str] = []

    def ready(inputs: object) -> bool:
        found = [made(x.maker) if x.maker else x not in plan.missing for x in files_in(inputs)]
        return all(found)

    def attempt(job: Stage) -> bool:
        if isinstance(job, Fetch):
            if not job.out.exists():
                log.info(f"{job.download.name}: not checked until it is downloaded")
            return job.out.exists()
        if isinstance(job, Check) and not ready(job.table):
            job = replace(job, table=None)  # the text can be checked without it
        if not ready(job):
            return False
        try:
            read_call(job.call()).job.run()
        except UserError as error:
            problems.append(str(error))
            return False
        return True

    def made(job: Stage) -> bool:
        if job.out not in outcomes:
            outcomes[job.out] = attempt(job)
        return outcomes[job.out]

    for job in plan:
        first = isinstance(job, ListPhotos | ImportFeatures | Checking | Monolingual | FindWords)
        if first or (isinstance(job, Resnet) and job.given):  # or else it would be downloaded
            made(job)
    return problems
