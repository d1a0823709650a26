"""`uvr translate`, `uvr score-pairs` and `uvr explain`."""

import gc
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from uvr_nmt.cli.streams import BLOCK_LINES, Input, emit, input_blocks
from uvr_nmt.errors import LineError, UserError
from uvr_nmt.settings import MAX_BEAM, SearchPrecision
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import blocks, count_lines, read_aligned, read_lines

if TYPE_CHECKING:
    from uvr_nmt.translation.loaded_model import OwnImages
    from uvr_nmt.translation.translator import Translator

T = TypeVar("T")
Models = Annotated[list[Path], typer.Argument(help="A model folder, or several as an ensemble.")]
To = Annotated[
    str | None, typer.Option(metavar="LANG", help="For a model with both directions: the target.")
]
Images = Annotated[
    Path | None,
    typer.Option(
        metavar="LIST",
        help="For an mmt model: a file with the path of each line's photo, "
        "or a .npy array with each line's features.",
    ),
]
Photos = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder that the paths in LIST start from.")
]
Precision = Annotated[SearchPrecision | None, typer.Option(help="The number format.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to run.")]
log = logging.getLogger(__name__)


def translate(
    model_dirs: Models,
    input: Input = None,
    to: To = None,
    n_best: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_BEAM, help="Print a JSON list of so many, with scores."),
    ] = None,
    images: Images = None,
    photos: Photos = Path(),
    beam: Annotated[int | None, typer.Option(min=1, help="Beam size; 1 is greedy.")] = None,
    length_penalty: Annotated[
        float | None, typer.Option(help="Higher values favour longer translations.")
    ] = None,
    glossary: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Terms and their required translations, a pair a line."),
    ] = None,
    precision: Precision = None,
    device: Device = "auto",
) -> None:
    """Translate raw text, one output line for each input line.

    Options that are not given are as in the run that made the model.
    """
    translator = load(model_dirs, device, precision, to)
    options: dict[str, Any] = {"beam": beam, "length_penalty": length_penalty}
    options["glossary"] = glossary and translator.glossary(glossary)
    done = 0
    for lines, own in _with_images(input_blocks(input), input, images, photos):
        try:
            if n_best is None:
                emit(translator.translate(lines, own, **options))
            else:
                lists = translator.n_best(lines, n_best, own, **options)
                emit(json.dumps([t._asdict() for t in best], ensure_ascii=False) for best in lists)
        except LineError as error:
            where = f"{input or 'standard input'}, line {done + error.number}"
            raise UserError(f"{where}: {error.cause}") from None
        done += len(lines)


def score_pairs(
    model_dirs: Models,
    source: Annotated[Path, typer.Option(help="Source sentences.")],
    target: Annotated[Path, typer.Option(help="A translation of each.")],
    to: To = None,
    images: Images = None,
    photos: Photos = Path(),
    precision: Precision = None,
    device: Device = "auto",
) -> None:
    """For each given pair, print a JSON line with the target's log_probability and tokens."""
    for _ in read_aligned(source, target):  # unequal files are refused before any output
        pass
    translator = load(model_dirs, device, precision, to)
    pairs = blocks(read_aligned(source, target), BLOCK_LINES)
    for block, own in _with_images(pairs, source, images, photos):
        sources, targets = zip(*block, strict=True)
        emit(json.dumps(score._asdict()) for score in translator.score(sources, targets, own))


def load(
    folders: list[Path], device: str, precision: SearchPrecision | None, to: str | None
) -> "Translator":
    gc.disable()  # importing torch makes a million objects, which each collection would visit
    from uvr_nmt.translation.translator import Translator
    from uvr_nmt.util.devices import tune_memory

    tune_memory()
    translator = Translator.load(folders, device, precision, to)
    gc.freeze()
    gc.enable()
    return translator


def _with_images(
    text: Iterable[list[T]], name: Path | None, images: Path | None, photos: Path
) -> Iterator[tuple[list[T], "OwnImages | None"]]:
    if images is None:
        yield from ((block, None) for block in text)
        return
    import numpy as np

    from uvr_nmt.corpora.captions import image_name
    from uvr_nmt.vision.features import half_rows, open_features

    # Count the lines first, since photos that are out of step would give wrong translations.
    text = text if name else list(text)
    lines = count_lines(name) if name else sum(map(len, text))
    if images.suffix == ".npy":
        count = len(features := open_features(images))
    else:
        names = list(map(image_name, read_lines(images)))
        count = len(names) if any(names[lines:]) else min(lines, len(names))
    if count != lines:
        raise UserError(
            f"{images} has {count:,} images, but {name or 'the input'} has {lines:,} lines"
        )
    done = 0
    for block in text:
        rows = np.arange(done, done := done + len(block))
        if images.suffix == ".npy":
            yield block, half_rows(features, rows, images)
        else:
            yield block, [photos / names[row] if names[row] else None for row in rows]


def explain(
    model_dir: Annotated[Path, typer.Argument(help="A vr model's folder.")],
    sentence: Annotated[str, typer.Argument(help="Raw text in the source language.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("explanation.html"),
    photos: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Where the photos are, if they have moved since training."
        ),
    ] = None,
) -> None:
    """Write a page with a sentence's topics, photos, attention, gates and translation."""
    from uvr_nmt.model_folder.manifest import Manifest
    from uvr_nmt.translation.explanation import explanation_page

    to = Manifest.load(model_dir).directions[0][1]  # the direction that reads pictures
    if out.exists() and not _is_explanation(out):
        raise UserError(f"{out}: is not a page of ours, so it is not replaced. Name another file.")
    write_lines(out, [explanation_page(load([model_dir], "cpu", "fp32", to), sentence, photos)])
    log.info(f"wrote {out}")


def _is_explanation(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="uvr explain">' in file.read(200)
