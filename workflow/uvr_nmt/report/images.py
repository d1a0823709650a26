"""What models retrieve, how far their gates open, and sample sentences."""

import json
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from uvr_nmt.report.study import Experiment, Result, System, image_systems
from uvr_nmt.report.tables import Table, figure, label
from uvr_nmt.util.reading import read_lines
from uvr_nmt.vision.photos import picture

LABELS = label("Corpus", "corpus"), label("System", "system"), label("Test set", "test_set")
COVERAGE = {
    "topics": ("Topics", ",.0f"),
    "photos_in_table": ("Photos in the table", ",.0f"),
    "with_images": ("Sentences with any image", ".1%"),
    "with_all": ("With all m", ".1%"),
    "photos_used": ("Photos used", ",.0f"),
}
GATES = {
    "gate_mean": ("Mean λ", ".3f"),
    "gate_sd": ("Spread of λ", ".3f"),
    "gate_open": ("λ above 0.1", ".1%"),
    "change": ("State moved by", ".1%"),
}


def coverage_table(experiments: Sequence[Experiment]) -> Table:
    return _table("coverage", "Retrieval coverage", COVERAGE, experiments)


def gate_table(experiments: Sequence[Experiment]) -> Table:
    return _table("gates", "Gates", GATES, experiments)


def samples(experiments: Sequence[Experiment]) -> Iterator[dict[str, Any]]:
    """Sample sentences for each corpus, from the first system that sees real photos."""
    done = set()
    for experiment, system in image_systems(experiments):
        if system.is_control or experiment.corpus in done or not system.runs[0].seen["samples"]:
            continue
        done.add(experiment.corpus)
        run, result = system.runs[0], system.runs[0].results[0]
        texts = {"Reference": [json.loads(line)[0] for line in read_lines(result.references)]}
        for each in (experiment.base, system):
            if results := each.on(result.test):
                texts[each.name] = _translations(results[0])
        yield {
            "title": f"{experiment.corpus}: {system.name}, seed {run.seed}, on {result.test_set}",
            "sentences": [
                {
                    "words": sample["words"],
                    "photos": {name: picture(name, run.photo_folders) for name in sample["photos"]},
                    "texts": {name: lines[sample["line"]] for name, lines in texts.items()},
                }
                for sample in run.seen["samples"]
            ],
        }


def _table(
    name: str, title: str, figures: dict[str, tuple[str, str]], experiments: Sequence[Experiment]
) -> Table:
    rows = [
        {"corpus": e.corpus, "system": s.name, "test_set": s.runs[0].results[0].test_set}
        | {key: _mean(s, key) for key in figures}
        for e, s in image_systems(experiments)
    ]
    columns = (figure(heading, key, spec) for key, (heading, spec) in figures.items())
    return Table(name, title, rows, [*LABELS, *columns])


def _mean(system: System, key: str) -> float | None:
    values = [run.seen[key] for run in system.runs if key in run.seen]
    return fmean(values) if values else None


def _translations(result: Result) -> list[str]:
    return list(read_lines(result.translation / "hypotheses.txt"))
