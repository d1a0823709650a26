"""Settings that a user has given, but that none of the systems they apply to would use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from uvr_nmt.config.files import Raw
from uvr_nmt.settings import Config, Experiment, Recipe


class Run(NamedTuple):
    experiment: Experiment
    systems: Sequence[str]  # its own, and those that it extends
    recipe: Recipe


class Need(NamedTuple):
    what: str
    is_met: Callable[[Recipe], object]


RETRIEVAL = Need("a `vr` system", lambda r: r.image_source == "retrieved")
IMAGES = Need("a system that reads images", lambda r: r.image_source != "none")
OWN_IMAGES = Need("an `mmt` system", lambda r: r.image_source == "own")
SUPERVISED = Need("a system that learns from pairs", lambda r: r.learning != "unsupervised")
SEMI_SUPERVISED = Need("a `semi_supervised` system", lambda r: r.learning == "semi_supervised")
MONOLINGUAL = Need(
    "a `semi_supervised` or `unsupervised` system", lambda r: r.learning != "supervised"
)
SUBWORDS = Need(
    "a system with subwords", lambda r: r.learning != "unsupervised" or r.unsupervised.subwords
)
UNSUPERVISED = Need("an `unsupervised` system", lambda r: r.learning == "unsupervised")
NEW_MODEL = Need("a system with no `start_from`", lambda r: not r.start_from)
NATIVE = Need("the native engine", lambda r: r.engine == "native")
JOINER = Need("the `joiner` tokeniser", lambda r: r.tokenising.tokeniser in ("auto", "joiner"))
GAN = Need("`method: gan`", lambda r: r.alignment.method == "gan")
TRANSFORMER = Need(
    "a Transformer", lambda r: r.learning != "unsupervised" or r.unsupervised.model != "lstm"
)
# A setting has its own needs, and those of its section.
NEEDS: dict[Need, str] = {
    RETRIEVAL: "images topics retrieval",
    IMAGES: "fusion image_features resnet_weights",
    SUPERVISED: "cleaning.max_ratio training.validate_every training.validation_beam "
    "training.choose_by training.patience training.concatenate",
    SUBWORDS: "bpe training.placeholders",
    MONOLINGUAL: "vectors alignment lexicon score_steps",
    SEMI_SUPERVISED: "semi_supervised",
    UNSUPERVISED: "unsupervised",
    NEW_MODEL: "tokenising model.size model.norm model.layers model.width model.feed_forward "
    "model.heads model.attention_dropout",
    NATIVE: "training.placeholders",
    JOINER: "tokenising.letters",
    GAN: "alignment.gan_steps",
    TRANSFORMER: "model.norm model.feed_forward model.heads model.attention_dropout",
}
CORPUS_NEEDS = {
    "monolingual": MONOLINGUAL,
    "more_captions": MONOLINGUAL,
    "word_list": SEMI_SUPERVISED,
    "related": SEMI_SUPERVISED,
}


def unused_settings(given: Raw, config: Config, runs: list[Run]) -> Iterator[str]:
    """Yield a message for each unused setting. One that has its default value is allowed."""
    yield from _unused("", given, config, runs)
    for i, raw in enumerate(given.get("experiments", ())):
        experiment = config.experiments[i]
        own = [run for run in runs if run.experiment is experiment]
        yield from _unused(f"experiments.{i}.", raw, experiment, own)
        for path in experiment.sweep:
            yield from _unmet(f"experiments.{i}.sweep.{path}", _needs(path), own[-1:])
    for name, raw in given.get("systems", {}).items():
        own = [run for run in runs if str(name) in run.systems]
        yield from _unused(f"systems.{name}.", raw, config.systems[str(name)], own)
    for name, corpus in config.corpora.items():
        own = [run for run in runs if run.experiment.corpus == name]
        if corpus.monolingual and corpus.train:
            yield from _unmet(f"corpora.{name}.train", [SUPERVISED], own)
        for key, need in CORPUS_NEEDS.items():
            if getattr(corpus, key):
                yield from _unmet(f"corpora.{name}.{key}", [need], own)
        for part, split in corpus.splits().items():
            for key in (key for key in ("photos", "features") if getattr(split, key)):
                yield from _unmet(f"corpora.{name}.{part}.{key}", [OWN_IMAGES], own)


def _unused(prefix: str, raw: Raw, values: Recipe, runs: list[Run]) -> Iterator[str]:
    for key, value in raw.items():
        is_section = isinstance(value, Mapping) and key != "images"
        for path in [f"{key}.{inner}" for inner in value] if is_section else [key]:
            if (needs := _needs(path)) and _is_set(values, path):
                yield from _unmet(prefix + path, needs, runs)


def _is_set(values: Recipe, path: str) -> bool:
    if path == "images":  # a built-in name only says which photos to take, if any are wanted
        return not all(isinstance(entry, str) for entry in values.images)
    found: list[Any] = [reduce(getattr, path.split("."), each) for each in (values, Recipe())]
    return found[0] != found[1]


def _needs(path: str) -> list[Need]:
    own = {path, path.partition(".")[0]}
    return [need for need, paths in NEEDS.items() if not own.isdisjoint(paths.split())]


def _unmet(path: str, needs: list[Need], runs: list[Run]) -> Iterator[str]:
    def meets(run: Run, need: Need) -> object:
        return need.is_met(run.recipe) or (
            need is RETRIEVAL and "new_topics" in run.experiment.probes
        )

    if runs and not any(all(meets(run, need) for need in needs) for run in runs):
        lacking = next(need for need in needs if not meets(runs[0], need))
        yield f"`{path}` would not be used, for it needs {lacking.what}. Remove it."
