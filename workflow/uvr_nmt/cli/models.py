"""`uvr average`, `uvr import-fairseq` and `uvr export-fairseq`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from uvr_nmt.settings import Tokenising

Out = Annotated[Path, typer.Option(metavar="DIR", help="A new folder to write.")]


def average(
    model_dirs: Annotated[list[Path], typer.Argument(help="Models from the same first weights.")],
    out: Out,
) -> None:
    """Average the weights of checkpoints, such as a model and its fine-tuned versions."""
    from uvr_nmt.model_folder.contents import average_models

    average_models(model_dirs, out)


def import_fairseq(
    checkpoint: Annotated[Path, typer.Argument(help="A Transformer's .pt file.")],
    out: Out,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder of dict.LANG.txt, if not the checkpoint's."),
    ] = None,
    subwords: Annotated[
        Path | None,
        typer.Option(help="BPE codes or a SentencePiece .model, if not bpe.codes in that folder."),
    ] = None,
    source: Annotated[str | None, typer.Option(help="The source language's code.")] = None,
    target: Annotated[str | None, typer.Option(help="The target language's code.")] = None,
    tokeniser: Annotated[
        Literal["moses", "joiner", "none"] | None,
        typer.Option(help="How its training text was tokenised: by Moses, unless we exported it."),
    ] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="It was lower-cased.")] = False,
) -> None:
    """Make a model folder of a fairseq checkpoint. No code in the checkpoint is run."""
    from uvr_nmt.interop.fairseq.importing import import_checkpoint
    from uvr_nmt.text.bpe import CODES

    data = data or checkpoint.parent
    if subwords is None and (data / CODES).exists():
        subwords = data / CODES
    given = Tokenising(tokeniser=tokeniser or "moses", lowercase=lowercase)
    tokenising = given if tokeniser or lowercase else None
    import_checkpoint(checkpoint, out, data, subwords, (source, target), tokenising)


def export_fairseq(
    model_dir: Annotated[Path, typer.Argument(help="A text model's folder.")], out: Out
) -> None:
    """Write a model as a fairseq checkpoint, which CTranslate2 also converts."""
    from uvr_nmt.interop.fairseq.export import export

    export(model_dir, out)
