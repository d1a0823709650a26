"""Scores, and putting results where users look for them."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from uvr_nmt.atomic import replacing, write_json
from uvr_nmt.evaluation.scores import multi_bleu, standard_scores
from uvr_nmt.evaluation.table import write_scores
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.reading import read_json, read_lines
from uvr_nmt.settings import Decoding

log = logging.getLogger(__name__)


def score(
    out: Path,
    model: Path,
    hypotheses: Path,
    hypothesis_tokens: Path,
    references: Path,
    reference_tokens: Path,
    lowercase: bool,
) -> None:
    plain, plain_references, tokens, token_references = (
        list(read_lines(path))
        for path in (hypotheses, references, hypothesis_tokens, reference_tokens)
    )
    result: dict[str, Any] = {
        "sentences": len(plain),
        "parameters": Manifest.load(model).parameters,
    }
    if plain:
        result["bleu_tok"] = multi_bleu(tokens, token_references)
        result |= standard_scores(plain, plain_references, lowercase=lowercase)
        log.info(f"{out.name}: bleu_tok {result['bleu_tok']:.2f}, bleu {result['bleu']:.2f}")
    write_json(out / "score.json", result)


def scores(out: Path, rows: list[dict[str, Any]]) -> None:
    rows = [row | read_json(Path(row["score"])) for row in rows]
    for corpus, test in {(r["corpus"], r["test_set"]) for r in rows if not r["sentences"]}:
        log.warning(f"{corpus}: no sentence of {test} has its photo, so it is not scored")
    write_scores(out, (row for row in rows if row["sentences"]))


def publish_model(out: Path, model: Path, decoding: Decoding) -> None:
    """The published folder translates as the run did. Training never sees these settings."""
    with replacing(out) as folder:
        shutil.copytree(model, folder, ignore=shutil.ignore_patterns(".*"))
        replace(Manifest.load(folder), decoding=decoding).save(folder)


def publish_translation(out: Path, file: Path) -> None:
    with replacing(out) as scratch:
        shutil.copyfile(file, scratch)
