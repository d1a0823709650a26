"""Presets, experiments and systems, merged into each system's own recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from uvr_nmt.config.checks import check_corpora, check_names, check_recipe
from uvr_nmt.config.files import Raw, read_yaml, spell_out
from uvr_nmt.config.unused import Run, unused_settings
from uvr_nmt.config.validation import validate
from uvr_nmt.errors import UserError
from uvr_nmt.locations import DEMO, PRESETS, is_built_in
from uvr_nmt.settings import SYSTEMS, Config, Corpus, Experiment, Recipe
from uvr_nmt.text.languages import is_unspaced

RECIPE_KEYS = {field.name for field in fields(Recipe)}

T = TypeVar("T")


@dataclass(frozen=True)
class Resolved:
    config: Config
    recipes: list[dict[str, Recipe]]  # for each experiment, by system
    given: frozenset[str] = frozenset()  # the sections that the user, and no preset, has set


def load_config(given: Raw, file: Path | None) -> Resolved:
    """Resolve `given`, which is the user's `file` with `--config` merged over it.

    Later ones win: defaults, the preset extended, the file, `--config`, the experiment, the system.
    """
    origin = f"{file or DEMO} or --config"
    if not given.keys() & {"experiments", "extends", "corpora"}:
        given, file = merge(read_yaml(DEMO), given), DEMO
    elif file:
        given = {"name": file.stem, **given}
    try:
        raw = spell_out(_with_preset(given))
        config = validate(Config, raw)
        check_corpora(config)
        check_names(config)
        chosen = _chosen(config)
        every = [
            _recipes(raw, *each, config.corpora)
            for each in zip(raw["experiments"], config.experiments, strict=True)
        ]
        for recipe in (recipe for i in chosen for recipe in every[i].values()):
            check_recipe(recipe, config.processes)
        _check_all_used(raw, own := _own(given, file), config, every)
    except UserError as error:
        raise UserError(f"in {origin}: {error}") from None
    experiments = tuple(config.experiments[i] for i in chosen)
    recipes = [{name: _as_trained(recipe) for name, recipe in every[i].items()} for i in chosen]
    layers = own, *own.get("experiments", ()), *own.get("systems", {}).values()
    sections = frozenset(key for layer in layers for key in layer)
    return Resolved(replace(config, experiments=experiments), recipes, sections)


def swept_systems(experiment: Experiment) -> dict[str, float]:
    """The value of each system that its sweep adds, under names such as `vr+m-3`."""
    return {
        f"{experiment.systems[-1]}+{path.rpartition('.')[2]}-{value}": value
        for path, values in experiment.sweep.items()
        for value in values
    }


def merge(*layers: Raw) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both else value
    return merged


def choose(kind: str, name: str, options: Mapping[str, T]) -> T:
    if name not in options:
        raise UserError(f"unknown {kind} `{name}`. Choose from: {', '.join(sorted(options))}")
    return options[name]


def _with_preset(raw: Raw) -> Raw:
    if not raw.get("extends"):
        return raw
    preset = choose("preset", str(raw["extends"]), {p.stem: p for p in PRESETS.glob("*.yaml")})
    return merge(_with_preset(read_yaml(preset)), raw)


def _own(given: Raw, file: Path | None) -> Raw:
    """What the user set. A preset may well have settings for systems that this run leaves out."""

    def beyond(raw: Raw, preset: Raw) -> Raw:
        changed = {key: value for key, value in raw.items() if value != preset.get(key)}
        return {
            key: beyond(value, preset[key])
            if isinstance(preset.get(key), Mapping) and isinstance(value, Mapping)
            else value
            for key, value in changed.items()
        }

    return beyond(given, read_yaml(file)) if file and is_built_in(file) else given


def _check_all_used(raw: Raw, own: Raw, config: Config, recipes: list[dict[str, Recipe]]) -> None:
    runs = [
        Run(
            experiment,
            list(_with_bases(name if name in experiment.systems else experiment.systems[-1], raw)),
            recipe,
        )
        for experiment, by_system in zip(config.experiments, recipes, strict=True)
        for name, recipe in by_system.items()
    ]
    if unused := list(unused_settings(own, config, runs)):
        raise UserError("\n".join(unused))


def _chosen(config: Config) -> list[int]:
    """The indices of the experiments that `only` selects."""
    places: dict[str, list[int]] = {}
    for place, each in enumerate(config.experiments):
        for selector in (each.name, each.corpus, f"{each.name}/{each.corpus}"):
            places.setdefault(selector, []).append(place)
    selected = {i for name in config.only or places for i in choose("`only` value", name, places)}
    return sorted(selected)


def _recipes(
    raw: Raw, overrides: Raw, experiment: Experiment, corpora: Mapping[str, Corpus]
) -> dict[str, Recipe]:
    recipes = {name: _recipe(raw, overrides, name) for name in experiment.systems}
    for name, value in swept_systems(experiment).items():
        (path,) = experiment.sweep
        if path.partition(".")[0] not in RECIPE_KEYS:
            raise UserError(f"sweep: `{path}` is not a system's setting, such as `retrieval.m`")
        change: Any = value
        for key in reversed(path.split(".")):
            change = {key: change}
        recipes[name] = _recipe(raw, overrides, experiment.systems[-1], change)
    corpus = corpora.get(experiment.corpus)  # no built-in one lacks spaces
    unspaced = list(filter(is_unspaced, (corpus.source, corpus.target))) if corpus else []
    return {name: _with_subwords(x, unspaced[0]) if unspaced else x for name, x in recipes.items()}


def _with_subwords(recipe: Recipe, unspaced: str) -> Recipe:
    if recipe.learning == "unsupervised" and recipe.unsupervised.subwords is False:
        raise UserError(f"`{unspaced}` has no spaces, so it needs `unsupervised.subwords`")
    return replace(recipe, unsupervised=replace(recipe.unsupervised, subwords=True))


def _recipe(raw: Raw, experiment: Raw, system: str, *changes: Raw) -> Recipe:
    layers = merge(raw, experiment, *reversed(_with_bases(system, raw).values()), *changes)
    return validate(Recipe, {key: layers[key] for key in layers.keys() & RECIPE_KEYS})


def _as_trained(recipe: Recipe) -> Recipe:
    if recipe.image_source == "retrieved" and recipe.retrieval.m == 0:
        return replace(recipe, image_source="none")  # as in the paper's Figure 4
    return recipe


def _with_bases(name: str, raw: Raw) -> dict[str, Raw]:
    """The system's own settings, and then those of each system that it extends."""
    systems = merge(SYSTEMS, {str(key): value for key, value in raw.get("systems", {}).items()})
    found: dict[str, Raw] = {}
    while name not in found:
        found[name] = choose("system", name, systems)
        if found[name].get("extends") is None:
            return found
        name = str(found[name]["extends"])
    raise UserError(f"systems extend each other in a circle: {' → '.join([*found, name])}")
