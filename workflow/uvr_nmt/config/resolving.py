"""Presets, experiments and systems, merged into each system's own recipe."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from uvr_nmt.config.checks import check_corpora, check_names, check_recipe
from uvr_nmt.config.files import Raw, read_yaml, spell_out
from uvr_nmt.config.validation import validate
from uvr_nmt.errors import UserError
from uvr_nmt.locations import DEMO, PRESETS
from uvr_nmt.settings import SYSTEMS, Config, Recipe

RECIPE_KEYS = {field.name for field in dataclasses.fields(Recipe)}

T = TypeVar("T")


@dataclass(frozen=True)
class Resolved:
    config: Config
    recipes: list[dict[str, Recipe]]  # for each experiment, by system


def load_config(given: Raw, file: Path | None) -> Resolved:
    """Resolve `given`, which is the user's `file` with `--config` merged over it.

    Later ones win: defaults, the preset extended, the file, `--config`, the experiment, the system.
    """
    origin = f"{file or DEMO} or --config"
    if not given.keys() & {"experiments", "extends", "corpora"}:
        given = merge(read_yaml(DEMO), given)
    elif file:
        given = {"name": file.stem, **given}
    try:
        raw = spell_out(_with_preset(given))
        config = validate(Config, raw)
        check_corpora(config)
        check_names(config)
        recipes = [
            {name: _recipe(raw, overrides, name) for name in experiment.systems}
            for experiment, overrides in zip(config.experiments, raw["experiments"], strict=True)
        ]
    except UserError as error:
        raise UserError(f"in {origin}: {error}") from None
    return Resolved(config, recipes)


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


def _recipe(raw: Raw, experiment: Raw, system: str) -> Recipe:
    systems = {str(name): value for name, value in raw.get("systems", {}).items()}
    layers = merge(raw, experiment, _system(system, merge(SYSTEMS, systems)))
    recipe = validate(Recipe, {key: layers[key] for key in layers.keys() & RECIPE_KEYS})
    check_recipe(recipe, int(raw.get("processes", 1)))
    return recipe


def _system(name: str, systems: Raw, seen: tuple[str, ...] = ()) -> Raw:
    if name in seen:
        raise UserError(f"systems extend each other in a circle: {' → '.join([*seen, name])}")
    own = choose("system", name, systems)
    if own.get("extends") is None:
        return own
    return merge(_system(str(own["extends"]), systems, (*seen, name)), own)
