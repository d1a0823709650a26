"""What a run made, as the planner describes it to the report."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from uvr_nmt.evaluation.published import Published
from uvr_nmt.model_folder.manifest import CURVE
from uvr_nmt.settings import ImageSource, Probe
from uvr_nmt.util.reading import read_json, read_lines


@dataclass(frozen=True)
class Result:
    """One model on one test set."""

    test_set: str
    probe: Probe | None
    direction: str
    published: Published | None
    note: str  # why its score may be too good
    references: Path
    translation: Path  # the job's folder
    score: Path  # likewise

    @property
    def test(self) -> tuple[str, str, Probe | None]:
        return self.test_set, self.direction, self.probe

    @cached_property
    def figures(self) -> dict[str, Any]:
        return read_json(self.score / "score.json")


@dataclass(frozen=True)
class Run:
    seed: int
    results: list[Result]
    model: Path | None = None
    inspection: Path | None = None
    photo_folders: Annotated[list[Path], "unkeyed"] = field(default_factory=list)
    preparation: list[str] = field(default_factory=list)  # the jobs that its training needed

    @cached_property
    def seen(self) -> dict[str, Any]:
        return read_json(self.inspection) if self.inspection else {}


@dataclass(frozen=True)
class System:
    name: str
    image_source: ImageSource
    is_control: bool  # whose photos are not what it sees, or are not retrieved
    value: float | None  # in its experiment's sweep
    differences: list[str]  # from the paper
    runs: list[Run]

    def on(self, test: tuple[str, str, Probe | None]) -> list[Result]:
        """The result of each seed that has any sentence of that test."""
        results = (result for run in self.runs for result in run.results)
        return [each for each in results if each.test == test and each.figures["sentences"]]


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str | None
    corpus: str
    baseline: str
    swept: str | None  # a setting
    systems: list[System]

    @property
    def base(self) -> System:
        return next(system for system in self.systems if system.name == self.baseline)

    @property
    def tests(self) -> list[tuple[str, str, Probe | None]]:
        """Each test set and direction, and then their probes."""
        tests = (result.test for system in self.systems for result in system.runs[0].results)
        return sorted(dict.fromkeys(tests), key=lambda test: test[2] is not None)


def image_systems(experiments: Sequence[Experiment]) -> Iterator[tuple[Experiment, System]]:
    """Each system that reads images, once, with the first experiment that has it."""
    found: dict[tuple[str, str], tuple[Experiment, System]] = {}
    for experiment in experiments:
        for system in experiment.systems:
            if system.runs[0].inspection:
                found.setdefault((experiment.corpus, system.name), (experiment, system))
    return iter(found.values())


def read_curve(model: Path) -> dict[str, list[float]]:
    header, *rows = csv.reader(read_lines(model / CURVE), delimiter="\t")
    return {name: [float(row[i]) for row in rows] for i, name in enumerate(header)}
