"""The report's job, which is told what each experiment holds and where."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uvr_nmt.config import swept_systems
from uvr_nmt.evaluation.published import differences, published
from uvr_nmt.locations import PACKAGE
from uvr_nmt.plan.evaluation import Scored, Trained
from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.probes import plan_inspection
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.reading import sha256
from uvr_nmt.settings import Experiment, Recipe

TEMPLATE = PACKAGE / "templates/report.html.jinja"


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    seed: int
    trained: Trained | None  # an unsupervised system's steps have no model of their own
    scores: list[Scored]


@dataclass(frozen=True)
class Planned:
    experiment: Experiment
    corpus: str  # as results name it
    systems: dict[str, list[Run]]


def plan_report(plan: Plan, planned: list[Planned]) -> None:
    experiments = [_experiment(plan, each) for each in planned]
    # A kept model has a folder but no job.
    kept = (job.arguments["model"].path.parent for job in plan.jobs["publish_model"].values())
    folders = dict.fromkeys([*(job.out for job in plan), *kept])
    jobs = [folder.relative_to(plan.work) for folder in folders if folder.is_relative_to(plan.work)]
    plan.deliver(
        "report",
        "",
        plan.results / "report.html",
        {"work": plan.work, "jobs": jobs},
        title=plan.config.name,
        experiments=experiments,
        template=File(TEMPLATE, sha256(TEMPLATE)),
    )


def _experiment(plan: Plan, planned: Planned) -> dict[str, Any]:
    """The fields of an `Experiment` of `report.study`, and so on down."""
    experiment, values = planned.experiment, swept_systems(planned.experiment)
    # A user's own corpus is not the paper's, whatever its name.
    corpus = "" if experiment.corpus in plan.config.corpora else planned.corpus

    def system(name: str, runs: list[Run]) -> dict[str, Any]:
        recipe = runs[0].recipe
        is_control = recipe.image_features != "real" or recipe.retrieval.random_mapping
        return {
            "name": name,
            "image_source": recipe.image_source,
            "is_control": is_control,
            "value": values.get(name),
            "differences": differences(corpus, recipe),
            "runs": list(map(run, runs)),
        }

    def run(each: Run) -> dict[str, Any]:
        fields = {"seed": each.seed, "results": [result(each, scored) for scored in each.scores]}
        if not (trained := each.trained):
            return fields
        if each.recipe.image_source != "none":
            test = trained.tests[0]
            fields["inspection"] = plan_inspection(plan, trained, test)
            folders = test.photo_folders or trained.photo_folders
            fields["photo_folders"] = [File(Path(f), digest="") for f in folders]  # so, unkeyed
            fields["preparation"] = sorted({_name(j) for j in _upstream(plan, trained.inputs)})
        return fields | {"model": trained.model}

    def result(each: Run, scored: Scored) -> dict[str, Any]:
        test = scored.test
        direction = f"{test.source}-{test.to}"
        comparable = each.trained and not test.probe
        figure = comparable and published(corpus, scored.test_set, direction, each.recipe)
        return {
            "test_set": scored.test_set,
            "probe": test.probe,
            "direction": direction,
            "published": figure or None,
            "note": scored.note(each.recipe),
            "references": test.text / "references.jsonl",
            "translation": scored.translation.folder("hypotheses.txt"),
            "score": scored.score.folder("score.json", "statistics.npy"),
        }

    return {
        "name": experiment.name,
        "title": experiment.title,
        "corpus": planned.corpus,
        "baseline": experiment.systems[0],
        "swept": next(iter(experiment.sweep), None),
        "systems": [system(name, runs) for name, runs in planned.systems.items()],
    }


def _upstream(plan: Plan, files: Iterable[File]) -> Iterator[Job]:
    makers = (plan.maker(need) for file in files for need in file.needs)
    for job in {job.out: job for job in makers}.values():
        yield job
        yield from _upstream(plan, job.inputs)


def _name(job: Job) -> str:
    return f"{job.out.parent.name}/{job.out.name}"
