"""What no single setting's type can say: names, and settings that must agree."""

import re
from collections.abc import Mapping

from uvr_nmt.errors import UserError
from uvr_nmt.settings import NAME, Config, Recipe, shape_of

LANGUAGE = re.compile(r"[A-Za-z][\w-]{0,19}", re.ASCII)


def check_names(config: Config) -> None:
    names = [config.name, *config.corpora, *config.systems]
    names += [experiment.name for experiment in config.experiments]
    for corpus in config.corpora.values():
        names += corpus.tests
        for code in (corpus.source, corpus.target):
            if not LANGUAGE.fullmatch(code):
                raise UserError(f"`{code}` is not a language code, such as `en` or `pt-BR`")
    for name in names:
        if not NAME.fullmatch(name):
            raise UserError(
                f"`{name}` cannot be a name. Use up to 80 letters, digits and `_`, "
                "and after the first also `.`, `+` and `-`."
            )
    if any(seed < 0 for experiment in config.experiments for seed in experiment.seeds):
        raise UserError("seeds cannot be negative")


def check_corpora(config: Config) -> None:
    for name, corpus in config.corpora.items():
        if odd := corpus.monolingual.keys() - {corpus.source, corpus.target}:
            raise UserError(
                f"`corpora.{name}.monolingual` has `{odd.pop()}`, which is neither of its languages"
            )
        if not (corpus.source and corpus.target):
            raise UserError(f"`corpora.{name}` needs `source` and `target`, its languages' codes")
        if not (corpus.train or corpus.monolingual or corpus.related):
            raise UserError(f"`corpora.{name}` needs `train` or `monolingual`")
        for part, split in corpus.splits().items():
            sources, targets = len(split.source), len(split.target)
            is_scored = part not in ("train", "word_list")
            references = sources == 1 and targets > 1 and is_scored and not split.file
            if not (sources or split.file) or (sources != targets and not references):
                raise UserError(
                    f"`corpora.{name}.{part}` needs a `target` file for each `source` file, "
                    "or a `file` with both sides"
                )


def check_recipe(recipe: Recipe, processes: int) -> None:
    shape = shape_of(recipe.model)
    if shape["width"] % shape["heads"]:
        raise UserError(f"model.width {shape['width']} is no multiple of {shape['heads']} heads")
    if isinstance(patience := recipe.training.patience, int) and patience < 1:
        raise UserError(f"`training.patience` must be at least 1, not {patience}")
    if recipe.learning == "semi_supervised":
        refused = {
            "engine": recipe.engine != "native",
            "image_source": recipe.image_source == "own",
            "train_with_masks": recipe.train_with_masks,
        }
        _refuse("a semi-supervised system", refused)
    if recipe.learning == "unsupervised":
        _check_unsupervised(recipe)
    if recipe.engine == "fairseq":
        _check_fairseq(recipe, processes)


def _check_unsupervised(recipe: Recipe) -> None:
    refused = {
        "engine": recipe.engine != "native",
        "image_source": recipe.image_source != "none",
        "start_from": recipe.start_from,
        "sample": recipe.sample,
        "train_with_masks": recipe.train_with_masks,
        "training.bpe_dropout": recipe.training.bpe_dropout and not recipe.unsupervised.subwords,
    }
    _refuse("an unsupervised system", refused)
    s = recipe.unsupervised
    if not (s.translation or (s.denoising and not s.fade_denoising)):
        raise UserError(
            "an unsupervised system needs `translation`, or `denoising` that does not fade"
        )


def _check_fairseq(recipe: Recipe, processes: int) -> None:
    refused = {
        "start_from": recipe.start_from,
        "processes": processes > 1,
        "training.average_last": recipe.training.average_last,
        "training.r_drop": recipe.training.r_drop,
        "training.bpe_dropout": recipe.training.bpe_dropout,
        "training.concatenate": recipe.training.concatenate,
        "training.choose_by": recipe.training.choose_by == "chrf",
        "training.optimiser": recipe.training.optimiser == "muon",
        "training.precision": recipe.training.precision not in ("auto", "fp32"),
        "decoding.precision": recipe.decoding.precision not in ("auto", "fp32"),
    }
    _refuse("engine: fairseq", refused)


def _refuse(who: str, refused: Mapping[str, object]) -> None:
    if names := [f"`{name}`" for name, is_set in refused.items() if is_set]:
        raise UserError(f"{who} cannot honour {' or '.join(names)} as set")
