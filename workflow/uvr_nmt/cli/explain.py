"""`uvr explain`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.atomic import write_lines
from uvr_nmt.cli.translate import load
from uvr_nmt.errors import UserError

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

    if out.exists() and not _is_explanation(out):
        raise UserError(f"{out}: is not a page of ours, so it is not replaced. Name another file.")
    write_lines(out, [explanation_page(load([model_dir], "cpu", "fp32", None), sentence, photos)])
    log.info(f"wrote {out}")


def _is_explanation(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="uvr explain">' in file.read(200)
