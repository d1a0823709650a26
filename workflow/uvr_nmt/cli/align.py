"""`uvr align`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from uvr_nmt.cli.streams import emit
from uvr_nmt.settings import Alignment, AlignmentMethod
from uvr_nmt.util.ownership import replacing_own


def align(
    source: Annotated[Path, typer.Argument(metavar="SRC.vec", help="fastText, word2vec or GloVe.")],
    target: Annotated[Path, typer.Argument(metavar="TGT.vec")],
    method: Annotated[
        AlignmentMethod, typer.Option(help="The last two need --dictionary.")
    ] = Alignment.method,
    dictionary: Annotated[Path | None, typer.Option(help="Word pairs to start from.")] = None,
    test_dictionary: Annotated[
        Path | None, typer.Option(help="Word pairs to measure precision on.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the aligned vectors and a dictionary.")
    ] = None,
    words: Annotated[
        int, typer.Option(min=50, help="The frequent words to learn from.")
    ] = Alignment.words,
    gan_steps: Annotated[
        int, typer.Option(min=1, help="Steps of the adversary's map.")
    ] = Alignment.gan_steps,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Bring two languages' word vectors into one space. It exits with 1 if that fails."""
    from uvr_nmt.bilingual import alignment
    from uvr_nmt.bilingual.vectors import read_dictionary, read_vectors
    from uvr_nmt.util.devices import tune_memory

    tune_memory()
    if test_dictionary:
        read_dictionary(test_dictionary)  # so that a fault in it is found before the work
    settings = Alignment(method=method, words=words, gan_steps=gan_steps)
    aligned = alignment.align(
        read_vectors(source), read_vectors(target), settings, dictionary, seed
    )
    report = aligned.report
    if test_dictionary:
        report |= alignment.evaluate(aligned, test_dictionary)
    lines = (f"{k} {v:.3f}" if isinstance(v, float) else f"{k} {v}" for k, v in report.items())
    emit([json.dumps(report)] if as_json else lines)
    aligned.check()
    if out:
        inputs = [source, target, *filter(None, (dictionary, test_dictionary))]
        with replacing_own(out, "alignment", inputs) as scratch:
            aligned.save(scratch)
