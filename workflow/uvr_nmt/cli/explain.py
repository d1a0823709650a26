"""`uvr explain`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.atomic import write_lines
from uvr_nmt.cli.translate import load

log = logging.getLogger(__name__)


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
    from uvr_nmt.explanation import explanation_page

    write_lines(out, [explanation_page(load([model_dir], "cpu", "fp32", None), sentence, photos)])
    log.info(f"wrote {out}")
