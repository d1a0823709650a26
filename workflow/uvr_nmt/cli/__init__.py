"""The `uvr` command. Each subcommand imports what it needs when it runs, so help is instant."""

import logging
import sys

import typer

from uvr_nmt.cli.export import export_fairseq
from uvr_nmt.cli.lookup import index, retrieve
from uvr_nmt.cli.score import score
from uvr_nmt.cli.translate import translate
from uvr_nmt.errors import UserError

app = typer.Typer(
    help="Neural machine translation with universal visual representation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (translate, index, retrieve, score, export_fairseq):
    app.command()(command)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uvr_nmt").setLevel(logging.INFO)
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
