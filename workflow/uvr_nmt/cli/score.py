"""`uvr score`."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.cli.streams import emit
from uvr_nmt.errors import UserError
from uvr_nmt.util.reading import read_aligned


def score(
    hypotheses: Annotated[Path, typer.Argument(metavar="HYP", help="Translations, one a line.")],
    ref: Annotated[list[Path], typer.Option(help="References. Repeat it for several.")],
    baseline: Annotated[
        Path | None, typer.Option(help="Another system's translations, to test the scores against.")
    ] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Ignore case.")] = False,
    language: Annotated[
        str, typer.Option(help="The references' language, for its spacing and its capitals.")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score plain, detokenised translations with sacreBLEU's BLEU, chrF and chrF++."""
    from uvr_nmt.corpora.markup import read_sentences
    from uvr_nmt.evaluation.scores import (
        as_scored,
        bleu_of,
        bleu_statistics,
        chrf_of,
        chrf_statistics,
        standard_bleu,
        standard_scores,
    )
    from uvr_nmt.evaluation.significance import compare

    read = partial(read_sentences, language=language)
    rows = read_aligned(hypotheses, *ref, *filter(None, [baseline]), readers=[read])
    columns = [as_scored(column, lowercase, language) for column in zip(*rows, strict=True)]
    if not columns:
        raise UserError(f"{hypotheses} and its references are empty")
    ours, references = columns[0], columns[1 : 1 + len(ref)]
    scores = standard_scores(ours, *references, lowercase=lowercase, language=language)
    figures: dict[str, object] = dict(scores)
    lines = [
        f"bleu {scores['bleu']:6.2f}  {scores['signature']}",
        f"chrf {scores['chrf']:6.2f}  {scores['chrf_signature']}",
        f"chrf++ {scores['chrfpp']:.2f}",
    ]
    if baseline:
        theirs, bleu = columns[-1], standard_bleu(lowercase, language)
        base = standard_scores(theirs, *references, lowercase=lowercase, language=language)
        figures |= {f"baseline_{name}": base[name] for name in ("bleu", "chrf", "chrfpp")}
        lines.append(f"baseline: bleu {base['bleu']:.2f}, chrf {base['chrf']:.2f}")
        for name, prefix, count, metric in (
            ("bleu", "", partial(bleu_statistics, bleu), bleu_of),
            ("chrf", "chrf_", chrf_statistics, chrf_of),
        ):
            system, other = count(ours, *references), count(theirs, *references)
            found = compare(system, other, metric)
            figures |= {prefix + key: value for key, value in asdict(found).items()}
            difference = metric(system.sum(0)) - metric(other.sum(0))
            lines += [
                f"{name} difference: {difference:+.2f} {found.mark}".rstrip(),
                f"sign test: p = {found.sign_test_p:.3g}, "
                f"with {found.better:,} sentences better and {found.worse:,} worse",
                f"paired bootstrap: p = {found.bootstrap_p:.3g}",
            ]
    emit([json.dumps(figures)] if as_json else lines)
