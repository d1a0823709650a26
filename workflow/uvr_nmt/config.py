"""From a user's YAML to checked settings for each corpus and system."""

import dataclasses
import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from uvr_nmt import settings
from uvr_nmt.errors import UserError
from uvr_nmt.locations import DEMO, PRESETS
from uvr_nmt.reading import read_text
from uvr_nmt.settings import NAME, SYSTEMS, Config, Recipe, shape_of

LANGUAGE = re.compile(r"[A-Za-z][\w-]{0,19}", re.ASCII)
RECIPE_KEYS = {field.name for field in dataclasses.fields(Recipe)}

T = TypeVar("T")
Raw = Mapping[str, Any]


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
        raw = _spell_out(_with_preset(given))
        config = _validate(Config, raw)
        _check_corpora(config)
        _check_names(config)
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


def read_yaml(path: Path) -> Raw:
    text = read_text(path)
    try:
        _check_repeats(yaml.compose(text, yaml.SafeLoader), path, set())
        raw = yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise UserError(f"{where}: not valid YAML ({getattr(error, 'problem', error)})") from None
    if not isinstance(raw, Mapping):
        raise UserError(f"{path}: holds no settings. `uvr init` writes a config to start from.")
    return raw


def _check_repeats(node: yaml.Node | None, path: Path, visited: set[int]) -> None:
    """YAML readers keep the last of two equal keys, and say nothing."""
    if not isinstance(node, yaml.CollectionNode) or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            if str(key.value) in keys:
                raise UserError(
                    f"{path}, line {key.start_mark.line + 1}: `{key.value}` is set twice"
                )
            keys.add(str(key.value))
        _check_repeats(child, path, visited)


def _with_preset(raw: Raw) -> Raw:
    if not raw.get("extends"):
        return raw
    preset = choose("preset", str(raw["extends"]), {p.stem: p for p in PRESETS.glob("*.yaml")})
    return merge(_with_preset(read_yaml(preset)), raw)


def _spell_out(value: Any, path: tuple[Any, ...] = ()) -> Any:
    """Expand the short forms: a split that is just its file, and one item in place of a list."""
    match path:
        case ("corpora", _) if isinstance(value, Mapping) and isinstance(
            value.get("monolingual"), Mapping
        ):
            others = (
                x
                for x in value["monolingual"]
                if x not in (value.get("source"), value.get("target"))
            )
            value = {
                side: next(others, "") for side in ("source", "target") if side not in value
            } | dict(value)
        case ("corpora", _, "monolingual" | "more_captions", _):
            value = value if isinstance(value, list) else [value]
        case ("corpora", _, "train" | "dev") | ("corpora", _, "tests", _):
            value = {"file": value} if isinstance(value, str | list) else value
        case ("corpora", _, _, *_, "source" | "target" | "file"):
            value = value if isinstance(value, list) else [value]
        case (
            ("images",)
            | ("experiments" | "systems", _, "images")
            | ("experiments", _, "seeds" | "systems")
        ):
            value = value if isinstance(value, list) else [value]
    if isinstance(value, Mapping):
        return {key: _spell_out(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_spell_out(item, (*path, i)) for i, item in enumerate(value)]
    return value


def _recipe(raw: Raw, experiment: Raw, system: str) -> Recipe:
    systems = {str(name): value for name, value in raw.get("systems", {}).items()}
    layers = merge(raw, experiment, _system(system, merge(SYSTEMS, systems)))
    recipe = _validate(Recipe, {key: layers[key] for key in layers.keys() & RECIPE_KEYS})
    shape = shape_of(recipe.model)
    if shape["width"] % shape["heads"]:
        raise UserError(f"model.width {shape['width']} is no multiple of {shape['heads']} heads")
    if not (recipe.training.max_epochs or recipe.training.max_updates):
        raise UserError("training needs max_epochs or max_updates")
    if recipe.learning == "unsupervised":
        _check_unsupervised(recipe)
    if recipe.engine == "fairseq":
        _check_fairseq(recipe, int(raw.get("processes", 1)))
    return recipe


def _check_unsupervised(recipe: Recipe) -> None:
    refused = {
        "engine": recipe.engine != "native",
        "image_source": recipe.image_source != "none",
        "start_from": recipe.start_from,
        "training.accumulate": recipe.training.accumulate > 1,
    }
    if names := [f"`{name}`" for name, is_set in refused.items() if is_set]:
        raise UserError(f"an unsupervised system cannot honour {' or '.join(names)} as set")
    s = recipe.unsupervised
    if not (s.translation or (s.denoising and not s.fade_denoising)):
        raise UserError(
            "an unsupervised system needs `translation`, or `denoising` that does not fade"
        )


def _check_fairseq(recipe: Recipe, processes: int) -> None:
    refused = {
        "start_from": recipe.start_from,
        "processes": processes > 1,
        "training.average_last": recipe.training.average_last,
        "training.precision": recipe.training.precision not in ("auto", "fp32"),
        "decoding.precision": recipe.decoding.precision not in ("auto", "fp32"),
    }
    if names := [f"`{name}`" for name, is_set in refused.items() if is_set]:
        raise UserError(f"engine: fairseq cannot honour {' or '.join(names)} as set")


def _system(name: str, systems: Raw, seen: tuple[str, ...] = ()) -> Raw:
    if name in seen:
        raise UserError(f"systems extend each other in a circle: {' → '.join([*seen, name])}")
    own = choose("system", name, systems)
    if own.get("extends") is None:
        return own
    return merge(_system(str(own["extends"]), systems, (*seen, name)), own)


def _check_names(config: Config) -> None:
    names = [config.name, *config.corpora, *config.systems]
    for corpus in config.corpora.values():
        names += corpus.tests
        for code in (corpus.source, corpus.target):
            if not LANGUAGE.fullmatch(code):
                raise UserError(f"`{code}` is not a language code, such as `en` or `pt-BR`")
    for name in names:
        if not NAME.fullmatch(name):
            raise UserError(
                f"`{name}` cannot be a name. Use up to 80 letters, digits and `_`, "
                "and after the first also `.`, `+` and `-`."
            )
    if any(seed < 0 for experiment in config.experiments for seed in experiment.seeds):
        raise UserError("seeds cannot be negative")


def _check_corpora(config: Config) -> None:
    for name, corpus in config.corpora.items():
        if corpus.monolingual and corpus.monolingual.keys() != {corpus.source, corpus.target}:
            raise UserError(
                f"`corpora.{name}.monolingual` needs files for each of its two languages"
            )
        if not (corpus.train or corpus.monolingual):
            raise UserError(f"`corpora.{name}` needs `train` or `monolingual`")
        tests = {f"tests.{test}": split for test, split in corpus.tests.items()}
        for part, split in {"train": corpus.train, "dev": corpus.dev, **tests}.items():
            if split is None:
                continue
            sources, targets = len(split.source), len(split.target)
            references = sources == 1 and targets > 1 and part != "train" and not split.file
            if not (sources or split.file) or (sources != targets and not references):
                raise UserError(
                    f"`corpora.{name}.{part}` needs a `target` file for each `source` file, "
                    "or a `file` with both sides"
                )


def _validate(kind: type[T], raw: Raw) -> T:
    try:
        return TypeAdapter(kind).validate_python(raw)
    except ValidationError as error:
        raise UserError("\n".join(dict.fromkeys(_explain(error.errors())))) from None


def _explain(errors: list[ErrorDetails]) -> Iterator[str]:
    for error in errors:
        last = error["loc"][-1]
        if last == "str" and isinstance(error["input"], Mapping):
            continue  # `images` is a name or a mapping, and was given as a mapping
        if error["type"] == "too_short" and error["input"]:
            continue  # its items were refused, and are reported
        where = ".".join(str(part) for part in error["loc"] if part not in ("str", "Collection"))
        if error["type"] == "unexpected_keyword_argument":
            yield f"unknown setting `{where}`{_suggestion(str(last))}"
        elif error["type"] == "missing":
            yield f"`{where}` is missing"
        elif error["type"] == "string_type" and isinstance(error["input"], bool):
            yield f"`{where}`: YAML reads no, yes, on and off as true or false. Put it in quotes."
        elif error["type"] == "dataclass_type":
            yield f"`{where}` must be a mapping of settings, not {error['input']!r}"
        else:
            yield f"`{where}`: {error['msg']}, not {error['input']!r}"


def _suggestion(key: str) -> str:
    known = {
        field.name
        for kind in vars(settings).values()
        if dataclasses.is_dataclass(kind)
        for field in dataclasses.fields(kind)
    }
    nearest = difflib.get_close_matches(key, known, n=1)
    if not nearest:
        return ""
    if nearest[0] == key:
        return ". It belongs in another section: see docs/settings.md."
    return f". Did you mean `{nearest[0]}`?"
