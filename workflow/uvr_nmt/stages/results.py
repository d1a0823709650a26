"""Scores, and putting results where users look for them."""

import json
import logging
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uvr_nmt.atomic import replacing, write_bytes, write_json, write_lines
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.scores import (
    ROMANIAN_DIACRITICS,
    bleu_statistics,
    multi_bleu,
    standard_scores,
    token_bleu,
)
from uvr_nmt.evaluation.table import write_scores
from uvr_nmt.model_folder.manifest import MANIFEST, PHOTO_FOLDERS, Manifest
from uvr_nmt.ownership import replacing_own
from uvr_nmt.reading import count_lines, read_json, read_lines
from uvr_nmt.settings import Decoding
from uvr_nmt.stages import PUBLISHED
from uvr_nmt.text.joiner import bare_tokens
from uvr_nmt.text.languages import plain
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec

OUTDATED = "OUTDATED"

log = logging.getLogger(__name__)


def score(
    out: Path,
    made_by: Path | TokeniserSpec,
    language: str,
    hypotheses: Path,
    hypothesis_tokens: Path,
    precision: Path,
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
    (result["precision"],) = read_lines(precision)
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


def scores(out: Path, rows: list[dict[str, Any]], published: list[Path], record: Path) -> None:
    """`published` has this run's models and translations, and `record` describes it."""
    rows = [row | read_json(Path(row["score"])) for row in rows]
    for corpus, test in {(r["corpus"], r["test_set"]) for r in rows if not r["sentences"]}:
        log.warning(f"{corpus}: {test} has no sentence left, so it is not scored")
    write_scores(out, (row for row in rows if row["sentences"]))
    write_bytes(out.with_name("run.json"), record.read_bytes())
    _mark_outdated(out.parent, set(published))


def _mark_outdated(results: Path, published: set[Path]) -> None:
    models = (path.parent for path in results.glob(f"models/*/*/seed*/{MANIFEST}"))
    marks = {folder: folder / OUTDATED for folder in models}
    for file in results.glob("translations/*/*/seed*/*.txt"):
        marks[file] = file.with_name(f"{file.name}.{OUTDATED}")
    for path, mark in marks.items():
        if path in published:
            mark.unlink(missing_ok=True)
        elif not mark.exists():
            write_lines(mark, ["An earlier run made this. scores.tsv and run.json leave it out."])
            log.info(f"{path} is from an earlier run, and is marked {OUTDATED}")


def publish_model(out: Path, model: Path, decoding: Decoding, photo_folders: list[str]) -> None:
    """The published folder translates as the run did. Training never sees these settings."""
    manifest = Manifest.load(model)
    with replacing_own(out, "model", in_results=True) as folder:
        manifest.copy_files(model, folder)
        replace(manifest, decoding=decoding).seal(folder)
        if any(photo_folders):
            write_json(folder / PHOTO_FOLDERS, photo_folders)
    write_lines(out / PUBLISHED, [])


def restore_model(out: Path, published: Path) -> None:
    """Take back a model whose training's folder has been deleted."""
    manifest = Manifest.load(published)
    if manifest.training.get("job") != out.name:
        raise UserError(f"{published}: has been replaced since this run began. Run it again.")
    with replacing(out / "model") as folder:
        manifest.copy_files(published, folder)


def publish_translation(out: Path, file: Path) -> None:
    with replacing(out) as scratch:
        shutil.copyfile(file, scratch)
