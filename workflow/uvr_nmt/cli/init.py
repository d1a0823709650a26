"""`uvr init`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from uvr_nmt.errors import UserError
from uvr_nmt.settings import NAME
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import kind_of

PAIRS = "SOURCE,TARGET|TABLE"

log = logging.getLogger(__name__)


def init(
    config: Annotated[Path, typer.Argument(help="The file to write.")] = Path("config.yaml"),
    source: Annotated[Path | None, typer.Option(help="Source sentences.")] = None,
    target: Annotated[Path | None, typer.Option(help="Their translations.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="A table or TMX file with both sides, in their place.")
    ] = None,
    languages: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="SOURCE TARGET", help="If they are not the files' extensions."),
    ] = None,
    columns: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="SOURCE TARGET", help="The tables' columns, if they have odd names."),
    ] = None,
    dev: Annotated[
        str | None, typer.Option(metavar=PAIRS, help="Pairs that choose the checkpoint.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar=PAIRS, help="Pairs to score. Repeat it for more.")
    ] = None,
    monolingual: Annotated[
        list[str] | None,
        typer.Option(metavar="[LANG=]FILE", help="Text in either language. Repeat it for more."),
    ] = None,
    word_list: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Words with their translations.")
    ] = None,
    related: Annotated[
        list[str] | None,
        typer.Option(
            metavar=f"[LANG,LANG=]{PAIRS}",
            help="Pairs of one of your languages and a related one. Repeat it for more.",
        ),
    ] = None,
    captions: Annotated[Path | None, typer.Option(help="Captions in the source language.")] = None,
    image_ids: Annotated[Path | None, typer.Option(help="Each caption's photo.")] = None,
    photos: Annotated[Path, typer.Option(metavar="DIR", help="The photos.")] = Path("photos"),
    compare: Annotated[
        bool,
        typer.Option(
            "--compare",
            help="Also train on the pairs alone, to see what the rest of the data buys. With "
            "only pairs, or with captions, find out if images help.",
        ),
    ] = False,
) -> None:
    """Write a commented config for your data, with the system that learns from all of it."""
    from uvr_nmt.templates import render

    if config.exists():
        raise UserError(f"{config}: exists already. Name another file, or delete it.")
    if columns and not file:
        raise UserError("--columns names the columns of a table, so it needs --file")
    if file and (source or target):
        raise UserError("--file has both sides, so it cannot go with --source or --target")
    texts: dict[str, list[Path]] = {}
    for (language,), (path,) in (_with_languages("--monolingual", x, 1) for x in monolingual or ()):
        texts.setdefault(language, []).append(path)
    train = [file] if file else [source or Path("train.en"), target or Path("train.de")]
    if not (file or source or target) and (texts or related):
        train = []
    languages = languages or _languages(train, texts)
    if odd := texts.keys() - set(languages):
        raise UserError(f"--monolingual: `{odd.pop()}` is neither {' nor '.join(languages)}")
    others = [_with_languages("--related", each, 2) for each in related or ()]
    tests = list(map(_files, test or ()))

    has_more = bool(texts or word_list or others)
    if compare and has_more and not train:
        raise UserError("--compare trains on the pairs alone, so it needs --source or --file")
    page = render(
        "config.yaml.jinja",
        name=_name(config),
        languages=list(map(json.dumps, languages)),
        train=train and _split(train, columns),
        dev=dev and _split(_files(dev), columns),
        tests={
            f"test{n if len(tests) > 1 else ''}": _split(x, columns) for n, x in enumerate(tests, 1)
        },
        monolingual=texts and _quoted(texts, quote_keys=True),
        word_list=word_list and json.dumps(str(word_list), ensure_ascii=False),
        related={
            f"related{n}": (list(map(json.dumps, codes)), _split(files, None))
            for n, (codes, files) in enumerate(others, 1)
        },
        images=captions
        and _quoted({"captions": captions, "image_ids": image_ids, "photos": photos}),
        system=_system(
            bool(train), has_more, only_text=not (word_list or others or captions or dev)
        ),
        compare=compare,
    )
    write_lines(config, [page])
    todo = "" if all(map(Path.exists, train)) else " Put your own files' names in it first."
    log.info(f"wrote {config}.{todo} Then:\n  uvr check {config}\n  uvr run --configfile {config}")


def _system(has_pairs: bool, has_more: bool, only_text: bool) -> str:
    if not has_more:
        return "text"
    return "unsupervised" if only_text and not has_pairs else "semi_supervised"


def _name(config: Path) -> str:
    """The run's name, which differs for `de/config.yaml` and `fr/config.yaml`."""
    folder = config.resolve().parent
    parts = [] if folder == Path.cwd().resolve() else [folder.name]
    name = "-".join(parts if config.stem == "config" else [*parts, config.stem])
    return name if NAME.fullmatch(name) else "mine"


def _files(value: str) -> list[Path]:
    """One table, or two files with a comma between them."""
    names = [value] if Path(value).exists() else value.split(",")
    if len(names) > 2 or not all(names):
        raise UserError(f"`{value}` is neither one file nor two with a comma between them")
    return list(map(Path, names))


def _with_languages(option: str, value: str, count: int) -> tuple[list[str], list[Path]]:
    """The languages come before a `=`, or else are the files' extensions."""
    named, _, rest = ("", "", value) if Path(value).exists() else value.rpartition("=")
    files = _files(rest) if count == 2 else [Path(rest)]
    codes = named.split(",") if named else list(filter(None, map(_extension, files)))
    if len(set(codes)) != count:
        example = ",".join(["es", "nah"][:count])
        raise UserError(f"{option} {value}: does not tell its language. Give {example}={rest}.")
    return codes, files


def _languages(train: list[Path], texts: dict[str, list[Path]]) -> tuple[str, str]:
    match list(map(_extension, train)) if train else list(texts):
        case [str(source), str(target)] if source != target:
            return source, target
    raise UserError("the files' names do not tell their languages. Give --languages en de.")


def _extension(path: Path) -> str | None:
    """If it could be a language's code."""
    code = kind_of(path).lstrip(".")
    return code if len(code) in (2, 3) and code not in ("txt", "csv", "tsv", "tmx", "xml") else None


def _split(files: list[Path], columns: tuple[str, str] | None) -> str:
    if len(files) == 1:
        return _quoted({"file": files[0], "columns": columns})
    return _quoted({"source": files[0], "target": files[1]})


def _quoted(values: dict[str, Any], quote_keys: bool = False) -> str:
    """As a YAML mapping, in which a file's name can be any text."""

    def quote(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, default=str)

    entries = (f"{quote(k) if quote_keys else k}: {quote(x)}" for k, x in values.items() if x)
    return f"{{{', '.join(entries)}}}"
