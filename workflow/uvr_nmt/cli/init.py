"""`uvr init`."""

import json
import logging
import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from uvr_nmt.errors import UserError
from uvr_nmt.settings import NAME, Bpe, Training
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import kind_of

USUAL_WORDS = 30  # in a pair, for a config that is written before its corpus
ENOUGH_UPDATES = 3000

log = logging.getLogger(__name__)


def init(
    config: Annotated[Path, typer.Argument(help="The file to write.")] = Path("config.yaml"),
    source: Annotated[Path, typer.Option(help="Source sentences.")] = Path("train.en"),
    target: Annotated[Path, typer.Option(help="Their translations.")] = Path("train.de"),
    file: Annotated[
        Path | None, typer.Option(help="A table or TMX file with both sides, in their place.")
    ] = None,
    languages: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="SOURCE TARGET", help="If they are not the files' extensions."),
    ] = None,
    columns: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="SOURCE TARGET", help="The table's columns, if they have odd names."),
    ] = None,
    captions: Annotated[Path | None, typer.Option(help="Captions in the source language.")] = None,
    image_ids: Annotated[Path | None, typer.Option(help="Each caption's photo.")] = None,
    photos: Annotated[Path, typer.Option(metavar="DIR", help="The photos.")] = Path("photos"),
    compare: Annotated[
        bool,
        typer.Option("--compare", help="Find out if images help: three systems, three seeds."),
    ] = False,
) -> None:
    """Write a commented config to start from, sized to your corpus if it is there."""
    from uvr_nmt.corpora.parallel import ParallelText
    from uvr_nmt.templates import render
    from uvr_nmt.text.languages import is_unspaced

    if config.exists():
        raise UserError(f"{config}: exists already. Name another file, or delete it.")
    if columns and not file:
        raise UserError("--columns names the columns of a table, so it needs --file")
    languages = languages or _by_extension(source, target, file)
    sides = ([], [], [file]) if file else ([source], [target], [])
    text = ParallelText(languages, *sides, columns=columns, image_ids=None)
    words = 20_000 * USUAL_WORDS
    if present := all(path.exists() for paths in sides for path in paths):
        words = sum(len(pair.source) + len(pair.targets[0]) for pair in text.pairs()) // 5

    def quoted(values: dict[str, Any]) -> str:
        quote = partial(json.dumps, ensure_ascii=False, default=str)
        return f"{{{', '.join(f'{key}: {quote(x)}' for key, x in values.items() if x)}}}"

    page = render(
        "config.yaml.jinja",
        name=_name(config),
        languages=list(map(json.dumps, languages)),
        train=quoted(
            {"file": file, "columns": columns} if file else {"source": source, "target": target}
        ),
        images=captions
        and quoted({"captions": captions, "image_ids": image_ids, "photos": photos}),
        compare=compare,
        **_sized(words, spaced=not any(map(is_unspaced, languages))),
    )
    write_lines(config, [page])
    todo = "" if present else " Put your own files' names in it first."
    log.info(f"wrote {config}.{todo} Then:\n  uvr check {config}\n  uvr run --configfile {config}")


def _name(config: Path) -> str:
    """The run's name, which differs for `de/config.yaml` and `fr/config.yaml`."""
    folder = config.resolve().parent
    parts = [] if folder == Path.cwd().resolve() else [folder.name]
    name = "-".join(parts if config.stem == "config" else [*parts, config.stem])
    return name if NAME.fullmatch(name) else "mine"


def _by_extension(source: Path, target: Path, file: Path | None) -> tuple[str, str]:
    first, second = (kind_of(path).lstrip(".") for path in (source, target))
    if file or first == second or not all(len(x) in (2, 3) and x != "txt" for x in (first, second)):
        raise UserError("the files' names do not tell their languages. Give --languages en de.")
    return first, second


def _sized(words: int, spaced: bool) -> dict[str, Any]:
    """Choose a recipe by rules of thumb, from the number of words on both sides together."""
    large = words > 20_000_000
    batch = 4096 if large else Training.batch_tokens if words > 200_000 else 1024
    updates_per_epoch = max(1.0, 0.6 * words / batch)
    return {
        "size": "base" if large else "tiny",
        "merges": 32_000 if large else min(Bpe.merges, max(200, round(words // 70, -2))),
        "dropout": 0.1 if words > 2_000_000 else 0.15 if words > 400_000 else 0.25,
        "bpe_dropout": 0.1 if spaced and words < 100_000 else None,
        "batch": batch,
        "accumulate": 4 if large else 1,
        "epochs": min(
            100, max(Training.max_epochs or 0, math.ceil(ENOUGH_UPDATES / updates_per_epoch))
        ),
    }
