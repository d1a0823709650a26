"""Jobs that take each corpus, system and seed from raw text to scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from uvr_nmt.config import Resolved, choose
from uvr_nmt.corpora import catalog
from uvr_nmt.plan.images import PhotoSet, plan_photos, plan_table
from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Corpus, Recipe, Split

SYSTEM_LABELS = {"none": "text", "retrieved": "vr", "own": "mmt"}


def make_plan(resolved: Resolved) -> Plan:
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
            pipeline = Pipeline(plan, corpus, recipe, with_photos)
            for seed in experiment.seeds:
                for test, score in pipeline.run(f"{name}/{system}/seed{seed}", seed):
                    row = {"corpus": name, "system": system, "seed": seed, "test_set": test}
                    rows[name, system, seed, test] = row | {"score": score}
    plan.deliver("scores", "", plan.results / "scores.tsv", rows=list(rows.values()))
    return plan


def _has_photos(split: Split) -> bool:
    place = split.photos or split.features
    return place is not None and place.expanduser().exists()


@dataclass(frozen=True)
class Prepared:
    text: Job
    inputs: dict[str, File | None]  # what a model reads: token ids, image ids and features
    photos: PhotoSet | None


class Pipeline:
    """One system on one corpus."""

    def __init__(self, plan: Plan, corpus: Corpus, recipe: Recipe, with_photos: bool) -> None:
        self.plan, self.corpus, self.recipe, self.with_photos = plan, corpus, recipe, with_photos
        self.pair = f"{corpus.source}-{corpus.target}"
        self.languages: dict[str, Any] = {
            "languages": [corpus.source, corpus.target],
            "tokenising": recipe.tokenising,
        }
        self.device = {"device": plan.config.device}
        text = self._tokenise("train", corpus.train, is_train=True)
        texts = [text / "source.txt", text / "target.txt"]
        bpe = plan.add("bpe", self.pair, texts=texts, settings=recipe.bpe)
        self.subwords = bpe.folder("bpe.codes", "vocabulary.txt")
        self.table, self.collection = None, None
        if recipe.image_source == "retrieved":
            self.table, self.collection = plan_table(plan, corpus, recipe, self.subwords)

    def run(self, name: str, seed: int) -> Iterator[tuple[str, File]]:
        """Plan a model and its translations under `name`, and yield each test set's score."""
        plan, recipe = self.plan, self.recipe
        label = f"{self.pair}-{SYSTEM_LABELS[recipe.image_source]}-seed{seed}"
        model = self._train(label, seed) / "model"
        published = plan.results / "models" / name
        plan.deliver("publish_model", name, published, model=model, decoding=recipe.decoding)
        for test, split in self.corpus.tests.items():
            prepared = self._prepare(test, split)
            translation = plan.add(
                "translate",
                f"{label}-{test}",
                self.device,
                model=model,
                test=prepared.inputs,
                settings=recipe.decoding,
            )
            hypotheses = translation / "hypotheses.txt"
            published = plan.results / "translations" / name / f"{test}.txt"
            plan.deliver("publish_translation", f"{name}/{test}", published, file=hypotheses)
            score = plan.add(
                "score",
                f"{label}-{test}",
                model=model,
                hypotheses=hypotheses,
                hypothesis_tokens=translation / "tokens.txt",
                references=prepared.text / "references.txt",
                reference_tokens=prepared.text / "target.txt",
                lowercase=recipe.tokenising.lowercase,
            )
            yield test, score / "score.json"

    def _train(self, label: str, seed: int) -> Job:
        recipe = self.recipe
        train = self._prepare("train", self.corpus.train, is_train=True)
        return self.plan.add(
            "train",
            label,
            self.device,
            **self.languages,
            subwords=self.subwords,
            train=train.inputs,
            dev=self._prepare("dev", self.corpus.dev).inputs,
            image_source=recipe.image_source,
            table=self.table,
            retrieval=recipe.retrieval if self.table else None,
            resnet=train.photos.resnet if train.photos and not self.table else None,
            shape=recipe.model,
            fusion=recipe.fusion if train.photos else None,
            settings=recipe.training,
            seed=seed,
        )

    def _tokenise(self, name: str, split: Split, is_train: bool) -> Job:
        return self.plan.add(
            "tokenise",
            f"{self.pair}-{name}",
            source=self.plan.file(split.source),
            target=self.plan.file(split.target),
            image_ids=self.plan.optional(split.image_ids),
            present=self._own_photos(name, split).names if self.with_photos else None,
            cleaning=self.recipe.cleaning if is_train else None,
            may_be_empty=self.with_photos and not is_train and split is not self.corpus.dev,
            **self.languages,
        )

    def _own_photos(self, name: str, split: Split) -> PhotoSet:
        whose = f"for mmt, the `{name}` set ({split.source})"
        return plan_photos(self.plan, split, split.image_ids, self.recipe, whose)

    def _prepare(self, name: str, split: Split, is_train: bool = False) -> Prepared:
        plan, label = self.plan, f"{self.pair}-{name}"
        text = self._tokenise(name, split, is_train)
        source, target, own = text / "source.txt", text / "target.txt", text / "photos.txt"
        ids = plan.add("binarise", label, source=source, target=target, subwords=self.subwords)
        photos, images = self.collection, None
        if self.table:
            images = plan.add(
                "retrieve",
                label,
                source=source,
                photos=own,
                table=self.table,
                settings=self.recipe.retrieval,
            )
        elif self.recipe.image_source == "own":
            photos = self._own_photos(name, split)
            images = plan.add("own_photos", label, photos=own, present=photos.names)
        inputs = {
            "ids": ids.folder(
                "source.npy", "source.offsets.npy", "target.npy", "target.offsets.npy"
            ),
            "images": images / "images.npy" if images else None,
            "features": photos.features if photos else None,
        }
        return Prepared(text, inputs, photos)
