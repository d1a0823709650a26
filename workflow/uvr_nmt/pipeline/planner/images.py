"""Jobs for photos, their features and the lookup table."""

from dataclasses import dataclass, replace
from pathlib import Path

from uvr_nmt.config import choose
from uvr_nmt.corpora import catalog, sources
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.stage import files_in
from uvr_nmt.pipeline.stages.images import (
    ControlFeatures,
    Features,
    ImportFeatures,
    JoinFeatures,
    ListPhotos,
    Resnet,
)
from uvr_nmt.pipeline.stages.retrieval import BuildTable, FindTopics, JoinCaptions, TopicSpec
from uvr_nmt.settings import Collection, Photos, Recipe
from uvr_nmt.text.languages import base_code


@dataclass(frozen=True)
class PhotoSet:
    names: Path  # the photos that are present, each once
    features: Path  # one row for each of those
    resnet: Path | None  # the weights that made the features, if we made them
    folders: list[str]


def plan_own_photos(plan: Plan, photos: Photos, recipe: Recipe, whose: str) -> PhotoSet:
    """`whose` names them in messages."""
    if not photos.image_ids:
        raise UserError(f"{whose} needs `image_ids`")
    return _with_control(plan, _plan_photos(plan, photos, photos.image_ids, recipe, whose), recipe)


def plan_table(
    plan: Plan, recipe: Recipe, spec: TopicSpec, held_out: list[Path]
) -> tuple[Path, PhotoSet]:
    (captions, photos), settings = _plan_collections(plan, spec.language, recipe), recipe.topics
    stopwords = plan.optional(settings.stopwords)
    job = FindTopics(captions, photos.names, held_out, stopwords, spec, settings.caption_share)
    topics = plan.add(job, spec.language).folder
    table = plan.add(
        BuildTable(topics, photos.names, spec, settings.one_image_per_topic), spec.language
    )
    return table.folder, _with_control(plan, photos, recipe)


def _plan_collections(plan: Plan, language: str, recipe: Recipe) -> tuple[Captions, PhotoSet]:
    """Several collections are joined into one."""
    captions, sets = [], []
    for each in (_collection(plan, entry, language) for entry in recipe.images):
        if each.more_captions and not each.image_ids:
            raise UserError(f"{each.captions}: `more_captions` needs `image_ids`")
        path, more = plan.file(each.captions), tuple(map(plan.file, each.more_captions))
        captions.append(Captions(path, plan.optional(each.image_ids), each.columns, more))
        sets.append(_plan_photos(plan, each, each.image_ids or captions[-1], recipe, "`images`"))
    if len(sets) == 1:
        return captions[0], sets[0]
    joined = plan.add(JoinCaptions(captions, [each.names for each in sets]), language)
    features = plan.add(JoinFeatures([each.features for each in sets]), "joined").features
    folders = [folder for each in sets for folder in each.folders]
    return Captions(joined.captions), PhotoSet(joined.names, features, None, folders)


def _plan_photos(
    plan: Plan, photos: Photos, listing: Captions | Path, recipe: Recipe, whose: str
) -> PhotoSet:
    """A list of names is given without its captions, so that a corpus and a table can share it."""
    if isinstance(listing, Path):
        listing = Captions(plan.file(listing), plan.file(listing))
    if bool(photos.photos) == bool(photos.features):
        raise UserError(f"{whose} needs one of `photos` and `features`")
    on_disk = all(file.given for file in files_in(listing))
    folder = photos.photos and plan.file(photos.photos, "photos", listing if on_disk else None)
    advice = sources.how_to_get(plan.data_dir, photos.photos) if photos.photos else ""
    skip_missing = plan.config.missing_images == "skip"
    present = plan.add(ListPhotos(listing, folder, skip_missing, advice), "photos")
    if photos.features:
        given = plan.add(ImportFeatures(listing, plan.file(photos.features)), "given")
        return PhotoSet(present.names, given.features, None, [""])
    assert folder
    weights = plan.add(Resnet(plan.optional(recipe.resnet_weights)), "resnet50").weights
    job = plan.add(Features(present.files, folder, weights, device=plan.config.device), "resnet50")
    return PhotoSet(present.names, job.features, weights, [str(folder.absolute())])


def _with_control(plan: Plan, photos: PhotoSet, recipe: Recipe) -> PhotoSet:
    if (kind := recipe.image_features) == "real":
        return photos
    job = plan.add(ControlFeatures(photos.features, kind), kind)
    return replace(photos, features=job.features, resnet=None)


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
