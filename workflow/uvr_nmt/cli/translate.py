"""`uvr translate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uvr_nmt.cli.streams import Input, emit, input_blocks
from uvr_nmt.errors import UserError
from uvr_nmt.reading import read_lines
from uvr_nmt.settings import Precision

if TYPE_CHECKING:
    from uvr_nmt.translator import OwnImages


def translate(
    model_dir: Annotated[Path, typer.Argument(help="A model folder.")],
    input: Input = None,
    images: Annotated[
        Path | None,
        typer.Option(
            metavar="LIST",
            help="For an mmt model: a file with the path of each line's photo, "
            "or a .npy array with each line's features.",
        ),
    ] = None,
    photos: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder that the paths in LIST start from.")
    ] = Path(),
    beam: Annotated[int | None, typer.Option(min=1, help="Beam size; 1 is greedy.")] = None,
    length_penalty: Annotated[
        float | None, typer.Option(help="Higher values favour longer translations.")
    ] = None,
    precision: Annotated[Precision | None, typer.Option(help="The number format.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to run.")] = "auto",
) -> None:
    """Translate raw text, one output line for each input line.

    Options that are not given are as in the run that made the model.
    """
    from uvr_nmt.translator import Translator

    translator = Translator.load(model_dir, device, precision)
    if images is None:
        for lines in input_blocks(input):
            emit(translator.translate(lines, beam=beam, length_penalty=length_penalty))
        return
    # Read all the lines first, since photos that are out of step would give wrong translations.
    lines, own = (
        [line for block in input_blocks(input) for line in block],
        _read_own(images, photos),
    )
    if isinstance(own, list) and not any(own[len(lines) :]):  # blank lines at the list's end
        own = own[: len(lines)]
    if len(own) != len(lines):
        raise UserError(
            f"{images} has {len(own):,} images, but {input or 'the input'} has {len(lines):,} lines"
        )
    emit(translator.translate(lines, own, beam=beam, length_penalty=length_penalty))


def _read_own(path: Path, folder: Path) -> "OwnImages":
    import numpy as np

    from uvr_nmt.corpora.captions import image_name
    from uvr_nmt.visual.features import half_rows, open_features

    if path.suffix == ".npy":
        features = open_features(path)
        return half_rows(features, np.arange(len(features)), path)
    return [folder / name if name else None for name in map(image_name, read_lines(path))]
