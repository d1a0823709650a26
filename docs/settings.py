"""Prints the settings page: python docs/settings.py > docs/settings.md"""

from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Literal, Union, get_args, get_origin

from uvr_nmt import settings

INTRODUCTION = """\
# Settings

A config is a YAML file, given with `--configfile`. A key that is not listed here is an error.
Relative paths start from the folder where the command runs.

Later sources win: the defaults, the preset named in `extends`, the file, `--config`, the
experiment, the system. Mappings merge and lists are replaced. `config.yaml`, the demo, is used only
when no `experiments`, `corpora` or `extends` are given. `name` defaults to the file's name.

The built-in systems are `text` (no images), `vr` (retrieved images), `mmt` (the sentence's own
photo), `semi_supervised`, `unsupervised` and `unsupervised_paper`. Your own are sets of settings:

```yaml
extends: multi30k
systems:
  vr_m3: {extends: vr, retrieval: {m: 3}}
experiments:
  - {corpus: multi30k-en-de, systems: [text, vr, vr_m3], seeds: [1, 2], training: {max_epochs: 30}}
```"""


def row(field: Field, prefix: str) -> str:
    if field.default is MISSING:
        default = "required" if field.default_factory is MISSING else ""
    elif isinstance(field.default, tuple):
        default = f"`[{', '.join(map(str, field.default))}]`" if field.default else ""
    else:
        default = "" if field.default is None else f"`{str(field.default).lower()}`"
    description = field.metadata["description"]
    kind = get_args(field.type)[0] if get_origin(field.type) is Union else field.type
    if get_origin(kind) is Literal:
        description += f" One of {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    return f"| `{prefix}{field.name}` | {default} | {description} |"


def table(title: str, kind: type, note: str = "") -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    shared = {field.name for field in fields(settings.Recipe)} if kind != settings.Recipe else ()
    for field in (field for field in fields(kind) if field.name not in shared):
        if is_dataclass(field.default):
            rows += [row(inner, f"{field.name}.") for inner in fields(field.default)]
        else:
            rows.append(row(field, ""))
    return "\n\n".join(filter(None, [f"## {title}", note, "\n".join(rows)]))


def sizes() -> str:
    rows = [
        f"| `{size}` | {' | '.join(map(str, shape.values()))} | {settings.LEARNING_RATES[size]} |"
        for size, shape in settings.SIZES.items()
    ]
    header = "| Size | Layers | Width | Feed-forward | Heads | Dropout | Learning rate |"
    return "\n".join(["## Sizes", "", header, "|---" * 7 + "|", *rows])


if __name__ == "__main__":
    print(
        INTRODUCTION,
        table("The run", settings.Config),
        table("An experiment", settings.Experiment),
        table("A system", settings.System),
        table(
            "The recipe", settings.Recipe, "Set these at the top, in an experiment or in a system."
        ),
        sizes(),
        table("A corpus", settings.Corpus),
        table("A split", settings.Split, "That is `train`, `dev`, `word_list` or one of `tests`."),
        table("A photo collection", settings.Collection, "That is `images`, as your own files."),
        sep="\n\n",
    )
