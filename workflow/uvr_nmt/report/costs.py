"""Time and memory, from the record that each job leaves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from uvr_nmt.report.study import Experiment, System, image_systems, read_curve
from uvr_nmt.report.tables import Table, figure, label

Records = Mapping[str, dict[str, Any]]  # by RULE/JOB

IMAGE_COSTS = {
    "features_seconds": ("features", "import_features", "join_features", "control_features"),
    "table_seconds": ("join_captions", "topics", "lookup_table"),
    "retrieval_seconds": ("retrieve", "own_photos"),
}


def stage_table(records: Records) -> Table:
    by_rule = defaultdict(list)
    for job, record in records.items():
        by_rule[job.partition("/")[0]].append(record)
    rows = [
        {
            "stage": rule,
            "jobs": len(jobs),
            "from_cache": sum(job.get("from_cache", False) for job in jobs) or None,
            "seconds": sum(job["seconds"] for job in jobs),
            "longest_seconds": max(job["seconds"] for job in jobs),
            "peak_mib": max(job["peak_mib"] for job in jobs),
        }
        for rule, jobs in by_rule.items()
    ]
    columns = [
        label("Stage", "stage"),
        figure("Jobs", "jobs", ","),
        figure("Copied from the cache", "from_cache", ","),
        figure("All, s", "seconds", ",.1f"),
        figure("Longest, s", "longest_seconds", ",.1f"),
        figure("Peak memory, MiB", "peak_mib", ","),
    ]
    return Table("stages", "Time and memory", rows, columns)


def image_cost_table(experiments: Sequence[Experiment], records: Records) -> Table:
    """The time that images add, for each system whose baseline reads none."""

    def total(jobs: list[str]) -> float | None:
        """A job has no record if its folder was deleted, or `keep_models` spared it."""
        return sum(records[j]["seconds"] for j in jobs) if records.keys() >= set(jobs) else None

    def translating(system: System) -> float | None:
        firsts = (result for run in system.runs for result in run.results[:1])
        return total([f"translate/{result.translation.name}" for result in firsts])

    rows = []
    for experiment, system in image_systems(experiments):
        base = experiment.base
        if base.image_source != "none":
            continue
        jobs = system.runs[0].preparation
        row: dict[str, Any] = {"corpus": experiment.corpus, "system": system.name}
        for name, rules in IMAGE_COSTS.items():
            row[name] = total([job for job in jobs if job.partition("/")[0] in rules])
        row["against"] = base.name
        for name, seconds in (("update_ratio", _updating), ("translation_ratio", translating)):
            ours, theirs = seconds(system), seconds(base)
            row[name] = ours / theirs if ours and theirs else None
        rows.append(row)
    columns = [
        label("Corpus", "corpus"),
        label("System", "system"),
        figure("Features, s", "features_seconds", ",.1f"),
        figure("Table, s", "table_seconds", ",.1f"),
        figure("Retrieval, s", "retrieval_seconds", ",.1f"),
        label("Against", "against"),
        figure("An update, ×", "update_ratio", ".2f"),
        figure("Translation, ×", "translation_ratio", ".2f"),
    ]
    return Table("image-costs", "The extra time that images cost", rows, columns)


def _updating(system: System) -> float | None:
    """Seconds for an update. fairseq's log does not have them."""
    curves = [read_curve(run.model) for run in system.runs if run.model]
    timed = [curve["seconds"][-1] / curve["update"][-1] for curve in curves if "seconds" in curve]
    return fmean(timed) if timed else None
