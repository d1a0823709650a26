"""Reading a YAML config, and its short forms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from uvr_nmt.errors import UserError
from uvr_nmt.util.reading import read_text

Raw = Mapping[str, Any]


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


def spell_out(value: Any, path: tuple[Any, ...] = ()) -> Any:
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
        case (*_, "images", _, "more_captions"):
            value = value if isinstance(value, list) else [value]
        case ("corpora", _, "train" | "dev" | "word_list") | ("corpora", _, "tests", _):
            value = {"file": value} if isinstance(value, str | list) else value
        case ("corpora", _, _, *_, "source" | "target" | "file"):
            value = value if isinstance(value, list) else [value]
        case (
            ("images" | "only",)
            | ("corpora", _, "related")
            | ("experiments" | "systems", _, "images")
            | ("experiments", _, "seeds" | "systems" | "tests" | "probes")
        ):
            value = value if isinstance(value, list) else [value]
    if isinstance(value, Mapping):
        return {key: spell_out(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [spell_out(item, (*path, i)) for i, item in enumerate(value)]
    return value


def _check_repeats(node: yaml.Node | None, path: Path, visited: set[int]) -> None:
    """Refuse a repeated key. YAML readers would silently keep the last one."""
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
