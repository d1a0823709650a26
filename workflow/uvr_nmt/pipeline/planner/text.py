"""Users' parallel text, as jobs are given it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Literal

from uvr_nmt.corpora.cleaning import held_out_hashes, sentences_of
from uvr_nmt.corpora.markup import read_sentences
from uvr_nmt.corpora.parallel import ParallelText, sentence_hash
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.code import EVERYTHING, code_digest
from uvr_nmt.pipeline.fingerprints import hash_of, remembered
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.stage import files_in, key_of
from uvr_nmt.settings import Corpus, Recipe, Split


def parallel_text(
    plan: Plan, corpus: Corpus, split: Split, part: Literal["all", "train", "dev"] = "all"
) -> ParallelText:
    def found(paths: Sequence[Path]) -> list[Path]:
        return list(map(plan.file, paths))

    files = found(split.source), found(split.target), found(split.file)
    languages, image_ids = (corpus.source, corpus.target), plan.optional(split.image_ids)
    rows = None if split.rows == "all" else split.rows
    return ParallelText(languages, *files, split.columns, image_ids, part, rows=rows)


def without_overlap(
    plan: Plan, corpus: Corpus, recipe: Recipe, texts: list[ParallelText], files: list[Path]
) -> tuple[list[ParallelText], str | None]:
    """The dev and test sets whose sentences a job must drop from those inputs, and what keys that.

    It is a hash of the sentences that will be dropped, so a new test set retrains only if it must.
    A built-in corpus's sets never change, and may have yet to be downloaded, so they are the key.
    """
    if recipe.cleaning.keep_overlap:
        return [], None
    sets = [parallel_text(plan, corpus, x) for x in (corpus.dev, *corpus.tests.values()) if x]
    if corpus.train and not corpus.dev and recipe.learning != "unsupervised":
        sets.append(parallel_text(plan, corpus, corpus.train, "dev"))

    def overlap() -> str:
        held_out = held_out_hashes(sets)
        sentences = chain(sentences_of(texts), *map(read_sentences, files))
        found = held_out and held_out.intersection(map(sentence_hash, sentences))
        return hash_of(sorted(found)) if found else ""

    is_own = any(corpus is each for each in plan.config.corpora.values())
    if is_own and all(file.given for file in files_in([texts, files, sets])):
        code = code_digest(held_out_hashes.__module__, EVERYTHING)
        with suppress(UserError):  # which the jobs will report
            note = plan.memory / hash_of(key_of("overlap", [texts, files, sets]), code)
            return sets, remembered(note, overlap) or None
    return sets, key_of("overlap", sets)
