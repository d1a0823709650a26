"""`uvr check`."""

import json
import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uvr_nmt.errors import UserError

if TYPE_CHECKING:
    from uvr_nmt.plan import Plan
    from uvr_nmt.plan.jobs import Job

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
    """Find all that would stop a run, and how many sentences would get images."""
    import yaml

    from uvr_nmt.config import load_config, merge, read_yaml
    from uvr_nmt.plan import make_plan

    pairs = (override.partition("=") for override in overrides or ())
    given = merge(read_yaml(config), {key: yaml.safe_load(value) for key, _, value in pairs})
    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(load_config(given | {"results_dir": scratch}, config), allow_missing=True)
        problems = [*plan.missing.values(), *_run_checks(plan)]
    if problems:
        raise UserError("\nerror: ".join(dict.fromkeys(problems)))
    log.info(f"{config}: no problem was found")


def _run_checks(plan: "Plan") -> list[str]:
    """Run the workflow's own first jobs here, each if what it needs could be made."""
    from uvr_nmt.stages.running import call

    outcomes: dict[Path, bool] = {}
    problems: list[str] = []

    def attempt(job: "Job") -> bool:
        if job.stage == "fetch":
            log.info(f"{job.arguments['download'].name}: not checked until it is downloaded")
            return False
        try:
            call(job.stage, json.loads(job.call())["arguments"])
        except UserError as error:
            problems.append(str(error))
            return False
        return True

    def made(job: "Job") -> bool:
        if job.out not in outcomes:
            table = job.arguments.get("table") if job.stage == "check" else None
            if table and not made(plan.maker(table.path)):
                job.arguments["table"] = None  # the text can be checked without it
            ready = [made(plan.maker(need)) for need in map(Path, job.needs)]
            absent = any(file.path in plan.missing for file in job.inputs)
            fetched = job.stage == "fetch" and job.out.exists()
            outcomes[job.out] = fetched or (all(ready) and not absent and attempt(job))
        return outcomes[job.out]

    for rule in ("photos", "import_features", "check", "monolingual"):
        for job in plan.jobs[rule].values():
            made(job)
    for job in plan.jobs["resnet"].values():
        if job.arguments["given"]:  # or else it would be downloaded
            made(job)
    return problems
