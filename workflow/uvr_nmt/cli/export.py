"""`uvr export-fairseq`."""

from pathlib import Path
from typing import Annotated

import typer


def export_fairseq(
    model_dir: Annotated[Path, typer.Argument(help="A text model's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder to write.")],
) -> None:
    """Write a model as a fairseq checkpoint, which CTranslate2 also converts."""
    from uvr_nmt.fairseq.export import export

    export(model_dir, out)
