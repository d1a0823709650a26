"""`uvr score`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.cli.streams import emit
from uvr_nmt.errors import UserError
from uvr_nmt.reading import read_aligned


def score(
    hypotheses: Annotated[Path, typer.Argument(metavar="HYP", help="Translations, one a line.")],
    ref: Annotated[list[Path], typer.Option(help="References. Repeat it for several.")],
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Ignore case.")] = False,
    language: Annotated[
        str, typer.Option(help="The references' language, if it is written without spaces.")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score plain, detokenised translations with sacreBLEU's BLEU and chrF."""
    from uvr_nmt.corpora.markup import read_sentences
    from uvr_nmt.evaluation.scores import standard_scores

    columns = list(zip(*read_aligned(hypotheses, *ref, read=read_sentences), strict=True))
    if not columns:
        raise UserError(f"{hypotheses} and its references are empty")
    scores = standard_scores(*columns, lowercase=lowercase, language=language)
    if as_json:
        emit([json.dumps(scores)])
    else:
        bleu = f"bleu {scores['bleu']:6.2f}  {scores['signature']}"
        emit([bleu, f"chrf {scores['chrf']:6.2f}  {scores['chrf_signature']}"])
