"""Jobs for photos, their features and the lookup table."""

from dataclasses import dataclass, replace
from typing import Any

from uvr_nmt.config import choose
from uvr_nmt.corpora import catalog, sources
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.plan.jobs import File, as_seen_by_job, files_in
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Collection, Photos, Recipe
from uvr_nmt.text.languages import base_code

TABLE = ("lookup.json", "lookup_table.parquet", "lookup_topics.parquet", "lookup_images.parquet")


@dataclass(frozen=True)
class PhotoSet:
    names: File  # the photos that are present, each once
    features: File  # one row for each of those
    resnet: File | None  # the weights that made the features, if we made them
    folders: list[str]


def plan_own_photos(plan: Plan, photos: Photos, recipe: Recipe, of: str) -> PhotoSet:
    """`of` says whose they are, for messages."""
    if not photos.image_ids:
        raise UserError(f"{of} needs `image_ids`")
    return _with_control(plan, _plan_photos(plan, photos, {}, recipe, of), recipe)


def plan_table(
    plan: Plan,
    language: str,
    recipe: Recipe,
    tokenising: dict[str, Any],
    subwords: File,
    held_out: list[File],
) -> tuple[File, PhotoSet]:
    captions, photos = _plan_collections(plan, language, recipe)
    rules = {
        "language": language,
        "tokenising": tokenising,
        "w": recipe.topics.w,
        "min_weight": recipe.topics.min_weight,
        "subwords": subwords if recipe.topics.unit == "subword" else None,
    }
    topics = plan.add(
        "topics",
        language,
        captions=captions,
        present=photos.names,
        held_out=held_out,
        stopwords=plan.optional(recipe.topics.stopwords),
        rules=rules,
        share=recipe.topics.caption_share,
    )
    table = plan.add(
        "lookup_table",
        language,
        topics=topics.folder("caption_topics.parquet", "words.parquet"),
        present=photos.names,
        rules=rules,
        one_image_per_topic=recipe.topics.one_image_per_topic,
    )
    return table.folder(*TABLE), _with_control(plan, photos, recipe)


def _plan_collections(plan: Plan, language: str, recipe: Recipe) -> tuple[dict[str, Any], PhotoSet]:
    """The fields of a `Captions`, and its photos. Several collections are joined into one."""
    captions, sets = [], []
    for entry in recipe.images:
        collection = _collection(plan, entry, language)
        if collection.more_captions and not collection.image_ids:
            raise UserError(f"{collection.captions}: `more_captions` needs `image_ids`")
        listing = {
            "path": plan.file(collection.captions),
            "image_ids": plan.optional(collection.image_ids),
            "columns": collection.columns,
        }
        sets.append(_plan_photos(plan, collection, listing, recipe, "`images`"))
        captions.append(listing | {"more": list(map(plan.file, collection.more_captions))})
    if len(sets) == 1:
        return captions[0], sets[0]
    joined = plan.add("join_captions", language, captions=captions, present=[s.names for s in sets])
    features = plan.add("join_features", "joined", parts=[s.features for s in sets])
    folders = [folder for s in sets for folder in s.folders]
    photos = PhotoSet(joined / "images.txt", features / "features.npy", None, folders)
    return {"path": joined / "captions.jsonl"}, photos


def _plan_photos(
    plan: Plan, photos: Photos, listing: dict[str, Any], recipe: Recipe, of: str
) -> PhotoSet:
    """`listing` names the photos where `image_ids` does not."""
    if photos.image_ids:  # alone, so that a corpus and a collection of one list share their work
        listing = dict.fromkeys(("path", "image_ids"), plan.file(photos.image_ids))
    if bool(photos.photos) == bool(photos.features):
        raise UserError(f"{of} needs one of `photos` and `features`")
    on_disk = all(file.given for file in files_in(listing))
    names_them = as_seen_by_job(Captions, listing) if on_disk else None
    folder = photos.photos and plan.file(photos.photos, "photos", names_them)
    present = plan.add(
        "photos",
        "photos",
        {"advice": sources.how_to_get(plan.data_dir, photos.photos) if photos.photos else ""},
        listing=listing,
        folder=folder,
        skip_missing=plan.config.missing_images == "skip",
    )
    names = present / "images.txt"
    if photos.features:
        job = plan.add(
            "import_features", "given", listing=listing, given=plan.file(photos.features)
        )
        return PhotoSet(names, job / "features.npy", None, [""])
    assert folder
    resnet = plan.add("resnet", "resnet50", given=plan.optional(recipe.resnet_weights))
    weights, files = resnet / "resnet50.safetensors", present / "files.txt"
    unkeyed = {"device": plan.config.device}
    job = plan.add("features", "resnet50", unkeyed, files=files, folder=folder, weights=weights)
    return PhotoSet(names, job / "features.npy", weights, [str(folder.path.absolute())])


def _with_control(plan: Plan, photos: PhotoSet, recipe: Recipe) -> PhotoSet:
    if (kind := recipe.image_features) == "real":
        return photos
    job = plan.add("control_features", kind, real=photos.features, kind=kind)
    return replace(photos, features=job / "features.npy", resnet=None)


def _collection(plan: Plan, entry: str | Collection, language: str) -> Collection:
    if isinstance(entry, str):
        entry = choose("photo collection", entry, catalog.collections(plan.data_dir, language))
    if entry.language and base_code(entry.language) != base_code(language):
        raise UserError(
            f"{entry.captions}: the captions' language is `{entry.language}`, but the "
            f"source language is `{language}`. Retrieval matches words, so give `images` "
            "captions in the source language."
        )
    return entry
