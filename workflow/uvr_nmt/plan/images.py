"""Jobs for photos, their features and the lookup table."""

from dataclasses import dataclass
from pathlib import Path

from uvr_nmt.config import choose
from uvr_nmt.corpora import catalog
from uvr_nmt.corpora.captions import is_coco
from uvr_nmt.errors import UserError
from uvr_nmt.plan.jobs import File
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Collection, Corpus, Photos, Recipe


@dataclass(frozen=True)
class PhotoSet:
    names: File  # the photos that are present, each once
    features: File  # one row for each of those
    resnet: File | None  # the weights that made the features, if we made them


def plan_photos(
    plan: Plan, photos: Photos, listing: Path | None, recipe: Recipe, of: str
) -> PhotoSet:
    """`listing` names the photos, and `of` says whose they are, for messages."""
    if not listing or bool(photos.photos) == bool(photos.features):
        raise UserError(f"{of} needs `image_ids`, and one of `photos` and `features`")
    folder = plan.optional(photos.photos)
    present = plan.add(
        "photos",
        "photos",
        {"advice": catalog.how_to_get(plan.data_dir, photos.photos) if photos.photos else ""},
        listing=plan.file(listing),
        folder=folder,
        skip_missing=plan.config.missing_images == "skip",
    )
    names = present / "images.txt"
    if photos.features:
        job = plan.add(
            "import_features", "given", listing=plan.file(listing), given=plan.file(photos.features)
        )
        return PhotoSet(names, job / "features.npy", None)
    resnet = plan.add("resnet", "resnet50", given=plan.optional(recipe.resnet_weights))
    weights = resnet / "resnet50.safetensors"
    unkeyed = {"device": plan.config.device}
    job = plan.add("features", "resnet50", unkeyed, names=names, folder=folder, weights=weights)
    return PhotoSet(names, job / "features.npy", weights)


def plan_table(plan: Plan, corpus: Corpus, recipe: Recipe, subwords: File) -> tuple[File, PhotoSet]:
    collection = _collection(plan, corpus, recipe)
    listing = collection.captions if is_coco(collection.captions) else collection.image_ids
    photos = plan_photos(plan, collection, listing, recipe, "`images`")
    held_out = [split.image_ids for split in (corpus.dev, *corpus.tests.values())]
    rules = {
        "language": corpus.source,
        "tokenising": recipe.tokenising,
        "w": recipe.topics.w,
        "min_weight": recipe.topics.min_weight,
        "subwords": subwords if recipe.topics.unit == "subword" else None,
    }
    topics = plan.add(
        "topics",
        corpus.source,
        captions=plan.file(collection.captions),
        image_ids=plan.optional(collection.image_ids),
        present=photos.names,
        held_out=[plan.file(path) for path in held_out if path],
        stopwords=plan.optional(recipe.topics.stopwords),
        rules=rules,
    )
    table = plan.add(
        "lookup_table",
        corpus.source,
        topics=topics.folder("caption_topics.parquet", "words.parquet"),
        present=photos.names,
        rules=rules,
        one_image_per_topic=recipe.topics.one_image_per_topic,
    )
    files = (
        "lookup.json",
        "lookup_table.parquet",
        "lookup_topics.parquet",
        "lookup_images.parquet",
    )
    return table.folder(*files), photos


def _collection(plan: Plan, corpus: Corpus, recipe: Recipe) -> Collection:
    collection = recipe.images
    if isinstance(collection, str):
        known = catalog.collections(plan.data_dir, corpus.source)
        collection = choose("photo collection", collection, known)
    if collection.language not in (None, corpus.source):
        raise UserError(
            f"{collection.captions}: the captions' language is `{collection.language}`, but the "
            f"source language is `{corpus.source}`. Retrieval matches words, so give `images` "
            "captions in the source language."
        )
    return collection
