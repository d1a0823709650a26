"""Jobs that take each corpus, system and seed from raw text to scores."""

from dataclasses import replace
from typing import Any

from uvr_nmt.config import Resolved, choose
from uvr_nmt.corpora import catalog
from uvr_nmt.errors import UserError
from uvr_nmt.plan.evaluation import plan_results
from uvr_nmt.plan.supervised import Supervised
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Split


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
            pipeline = Supervised(plan, corpus, recipe, with_photos)
            for seed in experiment.seeds:
                trained = pipeline.train(seed)
                for test, score in plan_results(
                    plan, f"{name}/{system}/seed{seed}", trained, recipe
                ):
                    row = {"corpus": name, "system": system, "seed": seed, "test_set": test}
                    rows[name, system, seed, test] = row | {"score": score}
    plan.deliver("scores", "", plan.results / "scores.tsv", rows=list(rows.values()))
    if plan.missing and not allow_missing:
        raise UserError("\n".join(plan.missing.values()))
    return plan


def _has_photos(split: Split) -> bool:
    place = split.photos or split.features
    return place is not None and place.expanduser().exists()
