"""Scores, and putting results where users look for them."""

import json
import logging
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uvr_nmt.atomic import replacing, write_json
from uvr_nmt.evaluation.scores import (
    ROMANIAN_DIACRITICS,
    bleu_statistics,
    multi_bleu,
    standard_scores,
    token_bleu,
)
from uvr_nmt.evaluation.table import write_scores
from uvr_nmt.model_folder.manifest import PHOTO_FOLDERS, Manifest
from uvr_nmt.reading import count_lines, read_json, read_lines
from uvr_nmt.settings import Decoding
from uvr_nmt.text.joiner import bare_tokens
from uvr_nmt.text.languages import plain
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec

log = logging.getLogger(__name__)


def score(
    out: Path,
    made_by: Path | TokeniserSpec,
    language: str,
    hypotheses: Path,
    hypothesis_tokens: Path,
    references: Path,
    rows: Path | None,
    strip_diacritics: bool,
) -> None:
    """`made_by` is a model folder, or the tokenising of a system that has none."""
    if isinstance(made_by, Path):
        manifest = Manifest.load(made_by)
        tokeniser = Tokeniser(language, manifest.languages[language].tokenising)
    else:
        tokeniser = Tokeniser(language, made_by.load())
    parameters = manifest.parameters if isinstance(made_by, Path) else 0

    total = count_lines(hypotheses)
    chosen = read_json(rows) if rows else list(range(total))

    def read(lines: Iterable[str]) -> list[str]:
        kept = map(list(lines).__getitem__, chosen)
        return [plain(x).translate(ROMANIAN_DIACRITICS) if strip_diacritics else x for x in kept]

    text, tokens = (
        read(read_lines(hypotheses)),
        read(map(bare_tokens, read_lines(hypothesis_tokens))),
    )
    wanted = list(zip(*map(json.loads, read_lines(references)), strict=True))
    result: dict[str, Any] = {"sentences": len(text), "parameters": parameters}
    wanted_tokens = [read(bare_tokens(tokeniser.tokenise(x)) for x in lines) for lines in wanted]
    found = bleu_statistics(token_bleu(language), tokens, *wanted_tokens)
    statistics = np.zeros((total, found.shape[1]), found.dtype)  # so that any two pair row by row
    statistics[chosen] = found
    with replacing(out / "statistics.npy") as scratch:
        np.save(scratch, statistics)
    if text:
        result["bleu_tok"] = multi_bleu(tokens, *wanted_tokens, language=language)
        lowercase = tokeniser.settings.lowercase
        result |= standard_scores(text, *map(read, wanted), lowercase=lowercase, language=language)
        log.info(f"{out.name}: bleu_tok {result['bleu_tok']:.2f}, bleu {result['bleu']:.2f}")
    write_json(out / "score.json", result)


def scores(out: Path, rows: list[dict[str, Any]]) -> None:
    rows = [row | read_json(Path(row["score"])) for row in rows]
    for corpus, test in {(r["corpus"], r["test_set"]) for r in rows if not r["sentences"]}:
        log.warning(f"{corpus}: {test} has no sentence left, so it is not scored")
    write_scores(out, (row for row in rows if row["sentences"]))


def publish_model(out: Path, model: Path, decoding: Decoding, photo_folders: list[str]) -> None:
    """The published folder translates as the run did. Training never sees these settings."""
    with replacing(out) as folder:
        shutil.copytree(model, folder, ignore=shutil.ignore_patterns(".*"))
        replace(Manifest.load(folder), decoding=decoding).save(folder)
        if any(photo_folders):
            write_json(folder / PHOTO_FOLDERS, photo_folders)


def publish_translation(out: Path, file: Path) -> None:
    with replacing(out) as scratch:
        shutil.copyfile(file, scratch)
