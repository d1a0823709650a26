"""The report's job, which is told what each experiment holds and where."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from uvr_nmt.config import swept_systems
from uvr_nmt.evaluation.published import differences, published
from uvr_nmt.locations import PACKAGE
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.planner.evaluation import Scored, Trained
from uvr_nmt.pipeline.stage import File, Stage
from uvr_nmt.pipeline.stages.results import PublishModel, Report
from uvr_nmt.pipeline.stages.translation import Inspect
from uvr_nmt.report import study
from uvr_nmt.settings import Experiment, Recipe
from uvr_nmt.util.reading import sha256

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
    folders = [job.out for job in plan if job.rule.place == "work"]
    folders += [Path(job.model.parent) for job in plan.of(PublishModel)]  # a kept model has no job
    template = File.of(TEMPLATE, sha256(TEMPLATE))
    plan.deliver(Report(plan.config.name, experiments, template, folders))


def _experiment(plan: Plan, planned: Planned) -> study.Experiment:
    experiment, values = planned.experiment, swept_systems(planned.experiment)
    # A user's own corpus is not the paper's, whatever its name.
    corpus = "" if experiment.corpus in plan.config.corpora else planned.corpus

    def system(name: str, runs: list[Run]) -> study.System:
        recipe, described = runs[0].recipe, [_run(plan, run, corpus) for run in runs]
        is_control = recipe.image_features != "real" or recipe.retrieval.random_mapping
        unlike_paper = differences(corpus, recipe)
        return study.System(
            name, recipe.image_source, is_control, values.get(name), unlike_paper, described
        )

    return study.Experiment(
        name=experiment.name,
        title=experiment.title,
        corpus=planned.corpus,
        baseline=experiment.systems[0],
        swept=next(iter(experiment.sweep), None),
        systems=[system(name, runs) for name, runs in planned.systems.items()],
    )


def _run(plan: Plan, run: Run, corpus: str) -> study.Run:
    def result(scored: Scored) -> study.Result:
        test, comparable = scored.test, run.trained and not scored.test.probe
        figure = published(corpus, scored.test_set, scored.direction, run.recipe)
        labels = scored.test_set, test.probe, scored.direction, figure if comparable else None
        files = test.text.references, scored.translation.folder, scored.score.folder
        return study.Result(*labels, scored.note(run.recipe), *files)

    trained = run.trained
    described = study.Run(
        run.seed, list(map(result, run.scores)), trained.model if trained else None
    )
    if not trained or run.recipe.image_source == "none":
        return described
    test = trained.tests[0]
    job = Inspect(
        trained.model,
        test.to,
        test.sources,
        test.own_images,
        test.text.photos if test.own_images else None,
    )
    return replace(
        described,
        inspection=plan.add(job, f"{trained.label}-{test.file}").inspection,
        photo_folders=list(map(Path, test.photo_folders or trained.photo_folders)),
        preparation=sorted({f"{x.rule.name}/{x.out.name}" for x in _upstream(trained.job)}),
    )


def _upstream(job: Stage) -> Iterator[Stage]:
    for maker in {file.maker.out: file.maker for file in job.inputs if file.maker}.values():
        yield maker
        yield from _upstream(maker)
