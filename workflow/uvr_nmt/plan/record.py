"""`run.json`: all that it takes to repeat a run."""

import json
from dataclasses import asdict
from datetime import UTC, datetime

from uvr_nmt.atomic import write_lines
from uvr_nmt.config import Resolved
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.provenance import environment


def write_record(plan: Plan, resolved: Resolved) -> None:
    """Earlier runs' records stay in `runs/`."""
    started = datetime.now(UTC)
    experiments = [
        {"corpus": experiment.corpus, "system": name, "seeds": experiment.seeds, **asdict(recipe)}
        for experiment, recipes in zip(plan.config.experiments, resolved.recipes, strict=True)
        for name, recipe in recipes.items()
    ]
    record = {
        "started": started.isoformat(timespec="seconds"),
        **environment(),
        "config": asdict(plan.config),
        "systems": experiments,
        "data": {str(path): file.digest for path, file in plan.found.items()},
        "jobs": {rule: sorted(jobs) for rule, jobs in plan.jobs.items()},
    }
    text = json.dumps(record, indent=2, default=str, ensure_ascii=False)
    for name in ("run.json", f"runs/{started:%Y%m%d-%H%M%S}.json"):
        write_lines(plan.results / name, [text])
