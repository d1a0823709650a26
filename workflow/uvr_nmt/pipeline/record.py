"""`runs/`: all that it takes to repeat each run, and whose results folder this is."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from uvr_nmt.config import Resolved
from uvr_nmt.errors import UserError
from uvr_nmt.locations import is_built_in
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.provenance import environment
from uvr_nmt.util.reading import read_json

OUTPUTS = ("report.html", "scores.tsv", "run.json", "tables", "models", "translations")


def write_record(plan: Plan, resolved: Resolved, file: Path | None) -> None:
    """The job that writes `scores.tsv` copies this to `run.json`, so that the two always agree."""
    experiments = [
        {"corpus": experiment.corpus, "system": name, "seeds": experiment.seeds, **asdict(recipe)}
        for experiment, recipes in zip(plan.config.experiments, resolved.recipes, strict=True)
        for name, recipe in recipes.items()
    ]
    own_file = file and not is_built_in(file) and file.resolve()
    record = {
        "started": plan.started.isoformat(timespec="seconds"),
        **environment(),
        "config_file": os.path.relpath(own_file, plan.results.resolve()) if own_file else None,
        "config": asdict(plan.config),
        "systems": experiments,
        "data": {str(given.path): file.digest for given, file in plan.found.items()},
        "jobs": {rule: sorted(jobs) for rule, jobs in plan.jobs.items()},
    }
    write_lines(plan.record, [json.dumps(record, indent=2, default=str, ensure_ascii=False)])


def check_results_folder(results: Path, file: Path | None) -> None:
    """Refuse a folder where the run would replace someone's files, or another config's results."""
    record = _last_record(results)
    if not record and (taken := [name for name in OUTPUTS if (results / name).exists()]):
        raise UserError(
            f"{results}: has `{taken[0]}`, which no run of ours made. "
            "Choose another `name` or `results_dir`."
        )
    owner = record.get("config_file") and (results / record["config_file"]).resolve()
    if owner and owner.exists() and not (file and owner.samefile(file)):
        raise UserError(
            f"{results}: holds the results of {owner}, which this run would replace. Give this "
            "one another `name`. If it takes that config's place, delete or rename that."
        )


def _last_record(results: Path) -> dict[str, Any]:
    records = sorted(results.glob("runs/[0-9]*-[0-9]*.json"))
    last = read_json(records[-1]) if records else None
    return last if isinstance(last, dict) and "jobs" in last else {}
