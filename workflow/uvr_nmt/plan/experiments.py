"""Jobs that take each corpus, system and seed from raw text to scores."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from uvr_nmt.config import Resolved, choose
from uvr_nmt.corpora import catalog
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.table import LABELS
from uvr_nmt.plan.evaluation import Scored, plan_results
from uvr_nmt.plan.jobs import File
from uvr_nmt.plan.report import Planned, Run, plan_report
from uvr_nmt.plan.supervised import Supervised
from uvr_nmt.plan.unsupervised import Monolingual
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Corpus, Experiment, Recipe, Split


def make_plan(resolved: Resolved, allow_missing: bool = False) -> Plan:
    config = resolved.config
    plan = Plan(config)
    corpora = catalog.corpora(plan.data_dir) | config.corpora
    planned = [
        _plan_experiment(plan, each, choose("corpus", each.corpus, corpora), recipes)
        for each, recipes in zip(config.experiments, resolved.recipes, strict=True)
    ]
    _check_bases(plan, resolved)
    # The scores wait for what they describe.
    published = [
        File(job.out, f"{name} {job.key}", (plan.target(job),))
        for rule in ("publish_model", "publish_translation")
        for name, job in plan.jobs[rule].items()
    ]
    rows, unkeyed = _score_rows(planned), {"record": plan.record}
    plan.deliver("scores", "", plan.results / "scores.tsv", unkeyed, rows=rows, published=published)
    plan_report(plan, planned)
    if plan.missing and not allow_missing:
        raise UserError("\n".join(plan.missing.values()))
    return plan


def _check_bases(plan: Plan, resolved: Resolved) -> None:
    replaced = {job.out.resolve() for job in plan.jobs["publish_model"].values()}
    for base in (recipe.start_from for each in resolved.recipes for recipe in each.values()):
        if base and base.expanduser().resolve() in replaced:
            raise UserError(
                f"start_from: {base} is a model that this run would replace. "
                "Give the run another `name`."
            )


def _plan_experiment(
    plan: Plan, experiment: Experiment, corpus: Corpus, recipes: dict[str, Recipe]
) -> Planned:
    splits = {"dev": corpus.dev or corpus.train} | corpus.tests
    tests = {name: choose("test set", name, splits) for name in experiment.tests or corpus.tests}
    # If a system loses the pairs that lack a photo, so do those that it is compared with.
    with_photos = plan.config.missing_images == "skip" and any(
        recipe.image_source == "own" for recipe in recipes.values()
    )
    name = f"{experiment.corpus}-with-photos" if with_photos else experiment.corpus
    scored = [test for test, split in tests.items() if not with_photos or _has_photos(split)]

    def runs(place: str, recipe: Recipe, seed: int) -> Iterator[tuple[str, Run]]:
        """Each after the suffix of its system's name."""
        if recipe.learning == "supervised":
            supervised = Supervised(plan, corpus, recipe, seed, with_photos)
            trained = supervised.train(scored or ["dev"], experiment.probes)
        elif experiment.probes:
            raise UserError("`probes` are about images, which an unsupervised system lacks")
        else:
            pipeline = Monolingual(plan, corpus, recipe, seed)
            trained = pipeline.train(experiment.tests)
            steps: dict[str, list[Scored]] = defaultdict(list)
            for step, score in pipeline.steps(trained) if recipe.score_steps else ():
                steps[step].append(score)
            yield from ((step, Run(recipe, seed, None, found)) for step, found in steps.items())
        yield "", Run(recipe, seed, trained, list(plan_results(plan, place, trained, recipe)))

    systems: dict[str, list[Run]] = defaultdict(list)
    for system, recipe in recipes.items():
        for seed in dict.fromkeys(experiment.seeds):
            for step, run in runs(f"{name}/{system}/seed{seed}", recipe, seed):
                systems[system + step].append(run)
    return Planned(experiment, name, systems)


def _score_rows(planned: list[Planned]) -> list[dict[str, Any]]:
    scores = {
        (each.corpus, system, run.seed, s.label, f"{s.test.source}-{s.test.to}"): {
            "score": s.score / "score.json",
            "note": s.note(run.recipe),
        }
        for each in planned
        for system, runs in each.systems.items()
        for run in runs
        for s in run.scores
    }
    return [dict(zip(LABELS, labels, strict=True)) | row for labels, row in scores.items()]


def _has_photos(split: Split | None) -> bool:
    place = (split.photos or split.features) if split else None
    return place is not None and place.expanduser().exists()
