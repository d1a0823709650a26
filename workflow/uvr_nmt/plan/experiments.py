"""Jobs that take each corpus, system and seed from raw text to scores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from uvr_nmt.config import Resolved, choose
from uvr_nmt.corpora import catalog
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.table import LABELS
from uvr_nmt.plan.evaluation import Test, plan_results
from uvr_nmt.plan.jobs import File
from uvr_nmt.plan.supervised import Supervised
from uvr_nmt.plan.unsupervised import Monolingual
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Corpus, Recipe, Split


def make_plan(resolved: Resolved, allow_missing: bool = False) -> Plan:
    config = resolved.config
    plan = Plan(config)
    corpora = catalog.corpora(plan.data_dir) | config.corpora
    rows: dict[tuple, dict[str, Any]] = {}
    for experiment, recipes in zip(config.experiments, resolved.recipes, strict=True):
        name, corpus = experiment.corpus, choose("corpus", experiment.corpus, corpora)
        # If a system loses the pairs that lack a photo, so do those that it is compared with.
        with_photos = config.missing_images == "skip" and any(
            recipe.image_source == "own" for recipe in recipes.values()
        )
        if with_photos:
            name = f"{name}-with-photos"
            tests = {test: s for test, s in corpus.tests.items() if _has_photos(s)}
            corpus = replace(corpus, tests=tests)
        for system, recipe in recipes.items():
            for seed in experiment.seeds:
                place = f"{name}/{system}/seed{seed}"
                scores = _scores(plan, place, corpus, recipe, seed, with_photos)
                for step, test, test_set, score in scores:
                    labels = name, system + step, seed, test_set, f"{test.source}-{test.to}"
                    rows[labels] = dict(zip(LABELS, labels, strict=True)) | {"score": score}
    plan.deliver("scores", "", plan.results / "scores.tsv", rows=list(rows.values()))
    if plan.missing and not allow_missing:
        raise UserError("\n".join(plan.missing.values()))
    return plan


def _scores(
    plan: Plan, place: str, corpus: Corpus, recipe: Recipe, seed: int, with_photos: bool
) -> Iterator[tuple[str, Test, str, File]]:
    """Each score, after the suffix of its system's name, its test, and its test set's name."""
    if recipe.learning == "supervised":
        trained = Supervised(plan, corpus, recipe, with_photos).train(seed)
    else:
        pipeline = Monolingual(plan, corpus, recipe, seed)
        trained = pipeline.train()
        if recipe.score_steps:
            yield from pipeline.steps(trained)
    yield from (("", *each) for each in plan_results(plan, place, trained, recipe))


def _has_photos(split: Split) -> bool:
    place = split.photos or split.features
    return place is not None and place.expanduser().exists()
