"""Users' parallel text, as jobs are given it."""

from itertools import chain
from typing import Any

from uvr_nmt.corpora.markup import read_sentences
from uvr_nmt.corpora.overlap import held_out_hashes, sentences_of
from uvr_nmt.corpora.parallel import ParallelText, sentence_hash
from uvr_nmt.errors import UserError
from uvr_nmt.fingerprints import hash_of, remembered
from uvr_nmt.plan.code import EVERYTHING, code_digest
from uvr_nmt.plan.jobs import File, as_seen_by_job, files_in, key_of
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Corpus, Recipe, Split


def parallel_text(
    plan: Plan, split: Split, languages: tuple[str, str], part: str = "all"
) -> dict[str, Any]:
    """The fields of a `ParallelText`."""
    return {
        "languages": languages,
        "source": list(map(plan.file, split.source)),
        "target": list(map(plan.file, split.target)),
        "file": list(map(plan.file, split.file)),
        "columns": split.columns,
        "image_ids": plan.optional(split.image_ids),
        "part": part,
    }


def without_overlap(
    plan: Plan, corpus: Corpus, recipe: Recipe, texts: list[dict[str, Any]], files: list[File]
) -> tuple[str | None, list[dict[str, Any]]]:
    """What keys a job that drops dev and test sentences from those inputs, and the sets themselves.

    The key is the sentences that it will drop, so that a new test set retrains only if it must.
    A built-in corpus's sets never change, and may have yet to be downloaded, so they key it.
    """
    if recipe.cleaning.keep_overlap:
        return None, []
    languages = corpus.source, corpus.target
    splits = filter(None, (corpus.dev, *corpus.tests.values()))
    sets = [parallel_text(plan, split, languages) for split in splits]
    if corpus.train and not corpus.dev and recipe.learning == "supervised":
        sets.append(parallel_text(plan, corpus.train, languages, "dev"))
    own = any(corpus is each for each in plan.config.corpora.values())
    by_sets = key_of("overlap", {"sets": sets}), sets
    if not (own and all(file.given for file in files_in([texts, files, sets]))):
        return by_sets

    def overlap() -> str:
        held_out = held_out_hashes(as_seen_by_job(ParallelText, x) for x in sets)
        sentences = chain(
            sentences_of(as_seen_by_job(ParallelText, x) for x in texts),
            *(read_sentences(file.path) for file in files),
        )
        found = held_out and held_out.intersection(map(sentence_hash, sentences))
        return hash_of(sorted(found)) if found else ""

    try:
        inputs = key_of("overlap", {"texts": texts, "files": files, "sets": sets})
        code = code_digest(("uvr_nmt.corpora.overlap", EVERYTHING))
        return remembered(plan.memory / hash_of(inputs, code), overlap) or None, sets
    except UserError:  # which the jobs will report
        return by_sets
