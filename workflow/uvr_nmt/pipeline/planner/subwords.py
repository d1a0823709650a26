"""A system's vocabulary and shape: new, kept from `start_from`, or extended from it."""

from dataclasses import replace
from pathlib import Path

from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.pipeline.planner.corpus import CorpusJobs
from uvr_nmt.pipeline.stages.text import LearnSubwords
from uvr_nmt.settings import Fusion, Model
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.special import EOS


def is_fine_tuning(corpus: CorpusJobs) -> bool:
    """Whether `start_from` already has all that the system needs, and so keeps its vocabulary."""
    if not (base := corpus.base) or corpus.languages not in base.directions:
        return False
    if corpus.recipe.learning == "supervised":
        return True
    return _has_tags(base) and len(base.directions) == 2 and not corpus.related


def plan_subwords(corpus: CorpusJobs) -> tuple[Path, Path]:
    """The folders of the source's and the target's vocabularies."""
    recipe, languages = corpus.recipe, list(corpus.tokenising)
    settings, tagged = recipe.bpe, languages if recipe.learning != "supervised" else []
    if recipe.start_from and corpus.base:
        return _inherit(corpus, recipe.start_from.expanduser(), corpus.base, tagged)
    if settings.tool == "auto":
        unspaced = any(map(is_unspaced, languages))
        settings = replace(settings, tool="sentencepiece" if unspaced else "subword-nmt")
    if recipe.engine == "fairseq" and settings.tool == "sentencepiece":
        raise UserError("engine: fairseq cannot honour SentencePiece subwords")
    _check_bpe_dropout(corpus, joint_bpe=settings.tool == "subword-nmt")
    job = corpus.plan.add(LearnSubwords(corpus.training_tokens(), settings, tagged), corpus.pair)
    return job.folder, job.folder


def plan_shape(corpus: CorpusJobs) -> Model:
    """A model that learns another pair takes the dropout that suits its new corpus."""
    wanted = corpus.recipe.model
    if not corpus.base:
        return wanted
    stored = corpus.base.architecture.as_settings()
    keeps_dropout = wanted.dropout is None and is_fine_tuning(corpus)
    return stored if keeps_dropout else replace(stored, dropout=wanted.dropout)


def _inherit(
    corpus: CorpusJobs, folder: Path, base: Manifest, tagged: list[str]
) -> tuple[Path, Path]:
    plan, recipe = corpus.plan, corpus.recipe
    if base.image_source != "none" and recipe.image_source == "none":
        raise UserError(f"start_from: {folder} reads images, so it cannot start a text system")
    if base.image_source != "none" and recipe.fusion != Fusion():
        raise UserError(f"`fusion` would not be used, for {folder} has its own. Remove it.")
    first, *others = base.languages.values()
    is_joint = all(other.subwords == first.subwords for other in others)
    _check_bpe_dropout(corpus, is_joint and first.codec == "bpe")
    if is_fine_tuning(corpus):
        source, target = (folder / base.languages[code].subwords for code in corpus.languages)
        return plan.file(source), plan.file(target)
    shape = base.architecture
    if first.codec == "words" or not is_joint or shape.source_vocabulary or shape.untied_output:
        known = " and ".join(map("-".join, base.directions))
        raise UserError(
            f"start_from: {folder} translates {known}, and can learn nothing else, for it lacks "
            "one vocabulary of subwords with one embedding"
        )
    settings = replace(recipe.bpe, tool="subword-nmt" if first.codec == "bpe" else "sentencepiece")
    if recipe.bpe.tool not in ("auto", settings.tool):
        raise UserError(f"`bpe.tool` must be {settings.tool}, which made the subwords of {folder}")
    tagged = list(corpus.tokenising) if _has_tags(base) else tagged
    job = LearnSubwords(
        corpus.training_tokens(), settings, tagged, plan.file(folder / first.subwords)
    )
    return (extended := plan.add(job, corpus.pair).folder), extended


def _has_tags(manifest: Manifest) -> bool:
    return all(language.start_token != EOS for language in manifest.languages.values())


def _check_bpe_dropout(corpus: CorpusJobs, joint_bpe: bool) -> None:
    if corpus.recipe.training.bpe_dropout and not joint_bpe:
        raise UserError("training.bpe_dropout needs one vocabulary, made by subword-nmt")
