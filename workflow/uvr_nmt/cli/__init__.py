"""The `uvr` command. Each subcommand imports what it needs when it runs, so help is instant."""

import logging
import sys

import typer

from uvr_nmt.cli.align import align
from uvr_nmt.cli.check import check
from uvr_nmt.cli.init import init
from uvr_nmt.cli.lookup import index, retrieve
from uvr_nmt.cli.models import average, export_fairseq, import_fairseq
from uvr_nmt.cli.run import run
from uvr_nmt.cli.score import score
from uvr_nmt.cli.translate import explain, score_pairs, translate
from uvr_nmt.errors import UserError

app = typer.Typer(
    help="Neural machine translation that needs less paired data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings={"ignore_unknown_options": True})(run)
for command in (
    *(init, check, translate, explain, score, score_pairs, index, retrieve, align),
    *(average, import_fairseq, export_fairseq),
):
    app.command()(command)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uvr_nmt").setLevel(logging.INFO)
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
