"""The report, and its tables."""

import logging
from collections import defaultdict
from pathlib import Path

from uvr_nmt.atomic import write_lines
from uvr_nmt.ownership import replacing_own
from uvr_nmt.reading import read_json
from uvr_nmt.report import costs, images
from uvr_nmt.report.figures import charts
from uvr_nmt.report.scores import score_table
from uvr_nmt.report.study import Experiment
from uvr_nmt.stages import PUBLISHED, RECORD
from uvr_nmt.templates import render

log = logging.getLogger(__name__)


def report(
    out: Path,
    title: str,
    experiments: list[Experiment],
    template: Path,
    work: Path,
    jobs: list[str],
) -> None:
    """`jobs` are folders in `work`."""
    records = {job: read_json(path) for job in jobs if (path := work / job / RECORD).exists()}
    groups = defaultdict(list)
    for experiment in experiments:
        groups[experiment.name, experiment.corpus].append(experiment)
    sections = [(score_table(group), list(charts(group))) for group in groups.values()]
    others = {
        "coverage": images.coverage_table(experiments),
        "gates": images.gate_table(experiments),
        "image_costs": costs.image_cost_table(experiments, records),
        "stages": costs.stage_table(records),
    }
    page = render(
        template.name,
        name=title,
        sections=sections,
        samples=list(images.samples(experiments)),
        machines=sorted({r["machine"] for r in records.values() if "machine" in r}),
        versions=sorted({r["versions"].get("uvr-nmt", "") for r in records.values()} - {""}),
        **others,
    )
    with replacing_own(out.with_name("tables"), "tables", in_results=True) as folder:
        for table in (*(table for table, _ in sections), *others.values()):
            if table.rows:
                table.save(folder)
    write_lines(out, [page])
    write_lines(out.with_name("tables") / PUBLISHED, [])
    log.info(f"{out} is written, with its tables in {out.with_name('tables')}")
