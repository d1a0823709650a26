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
        if corpus.monolingual and corpus.monolingual.keys() != {corpus.source, corpus.target}:
            raise UserError(
                f"`corpora.{name}.monolingual` needs files for each of its two languages"
            )
        if not (corpus.train or corpus.monolingual):
            raise UserError(f"`corpora.{name}` needs `train` or `monolingual`")
        tests = {f"tests.{test}": split for test, split in corpus.tests.items()}
        for part, split in {"train": corpus.train, "dev": corpus.dev, **tests}.items():
            if split is None:
                continue
            sources, targets = len(split.source), len(split.target)
            references = sources == 1 and targets > 1 and part != "train" and not split.file
            if not (sources or split.file) or (sources != targets and not references):
                raise UserError(
                    f"`corpora.{name}.{part}` needs a `target` file for each `source` file, "
                    "or a `file` with both sides"
                )


def check_recipe(recipe: Recipe, processes: int) -> None:
    shape = shape_of(recipe.model)
    if shape["width"] % shape["heads"]:
        raise UserError(f"model.width {shape['width']} is no multiple of {shape['heads']} heads")
    if not (recipe.training.max_epochs or recipe.training.max_updates):
        raise UserError("training needs max_epochs or max_updates")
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
        "training.bpe_dropout": recipe.training.bpe_dropout,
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
        "training.optimiser": recipe.training.optimiser == "muon",
        "training.precision": recipe.training.precision not in ("auto", "fp32"),
        "decoding.precision": recipe.decoding.precision not in ("auto", "fp32"),
    }
    _refuse("engine: fairseq", refused)


def _refuse(who: str, refused: Mapping[str, object]) -> None:
    if names := [f"`{name}`" for name, is_set in refused.items() if is_set]:
        raise UserError(f"{who} cannot honour {' or '.join(names)} as set")
