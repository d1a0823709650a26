"""The papers' scores, and how a recipe differs from theirs. Systems are known by their settings."""

from dataclasses import dataclass, replace

from uvr_nmt.settings import Fusion, Model, Recipe, shape_of

PAPER_PHOTOS = 29_000
SYSTEMS = (
    ("base", "none"), ("base", "retrieved"), ("base", "own"),
    ("big", "none"), ("big", "retrieved"), ("big", "own"),
)  # fmt: skip
# Zhang et al. (2020), Tables 1 and 2, in the order of SYSTEMS.
TABLES = {
    ("wmt16-en-ro", "newstest2016"): "32.66 33.78++ - 33.85 34.46+ -",
    ("wmt14-en-de", "newstest2014"): "27.31 28.14++ - 28.45 29.14++ -",
    ("wmt14-en-fr", "newstest2014"): "38.52 39.64++ - 41.10 41.83+ -",
    ("multi30k-en-de", "test2016"): "35.59 35.72 35.09 36.86 36.94 35.60",
    ("multi30k-en-de", "test2017"): "26.31 26.87 27.10 27.62 28.63 28.02",
    ("multi30k-en-fr", "test2016"): "57.88 58.32 57.40 56.97 57.53 57.87",
    ("multi30k-en-fr", "test2017"): "48.55 48.69 48.02 48.17 48.46 49.63",
}
CORPORA = {corpus for corpus, _ in TABLES}
# Its section 6, with base models. The figures on m and λ have no numbers.
ANALYSIS_SET = "wmt16-en-ro", "newstest2016"
ANALYSIS: dict[tuple[str, object], float] = {
    ("features", "shuffled"): 33.53,
    ("features", "random"): 33.28,
    ("random_mapping", True): 32.14,
    ("share", 0.1): 33.07,
    ("share", 0.3): 33.44,
    ("share", 0.5): 34.01,
    ("share", 0.7): 34.06,
    ("share", 0.9): 33.80,
    ("images", ("coco-train2014",)): 33.55,
    ("images", ("multi30k", "coco-train2014")): 33.71,
}
# Lample et al. (2018), on Multi30K's test2016.
UNSUPERVISED = {"en-fr": 32.76, "fr-en": 32.07, "de-en": 26.26, "en-de": 22.74}


@dataclass(frozen=True)
class Published:
    score: str  # with the paper's significance mark
    gain: float | None = None  # over the paper's own baseline
    elsewhere: str | None = None  # the corpus, if the paper ran this only on another


def published(corpus: str, test_set: str, direction: str, recipe: Recipe) -> Published | None:
    """The paper's figure for the same system. Any size but big is set beside base."""
    if recipe.learning == "unsupervised":
        known = corpus.startswith("multi30k") and test_set == "test2016"
        figure = UNSUPERVISED.get(direction) if known else None
        return Published(f"{figure:.2f}") if figure else None
    if (
        (corpus, test_set) not in TABLES
        or recipe.train_with_masks
        or recipe.sample
        or recipe.learning != "supervised"
    ):
        return None
    if changes := _changes(recipe):
        if len(changes) > 1 or recipe.image_source == "own" or changes[0] not in ANALYSIS:
            return None
        figure, baseline = ANALYSIS[changes[0]], float(TABLES[ANALYSIS_SET].split()[0])
        elsewhere = None if (corpus, test_set) == ANALYSIS_SET else ANALYSIS_SET[0]
        return Published(f"{figure:.2f}", figure - baseline, elsewhere)
    scores = dict(zip(SYSTEMS, TABLES[corpus, test_set].split(), strict=True))
    size = "big" if recipe.model.size == "big" else "base"
    if (score := scores[size, recipe.image_source]) == "-":
        return None
    gain = float(score.rstrip("+")) - float(scores[size, "none"])
    return Published(score, None if recipe.image_source == "none" else gain)


def differences(corpus: str, recipe: Recipe) -> list[str]:
    """What sets this run apart from the paper's in model, training, data and photos."""
    if recipe.learning == "unsupervised":
        found: dict[str, object] = {
            "other corpus": not corpus.startswith("multi30k"),
            "more text": corpus.endswith("task2"),
            "no Wikipedia vectors": not recipe.vectors.wikipedia,
            "other first translation": recipe.lexicon.refine,
            "Transformer": recipe.unsupervised.model == "transformer",
            "other shape": (recipe.model.layers, recipe.model.width) != (3, 300),
        }
        return [phrase for phrase, holds in found.items() if holds]

    model, training, captions = recipe.model, recipe.training, corpus.startswith("multi30k")
    whole = corpus.removesuffix("-with-photos")
    shape = shape_of(replace(model, dropout=None)) == shape_of(Model(size=model.size))
    length = (
        training.max_epochs,
        training.max_updates,
        (training.batch_tokens or 0) * training.accumulate,
    )
    as_trained = length == (None, 10_000 if captions else 200_000, 4 * 4096)
    as_trained &= (training.schedule, training.warmup) == ("inverse_sqrt", 8000)
    as_trained &= training.optimiser != "muon" and training.choose_by == "bleu"
    as_trained &= recipe.decoding.length_penalty == 1
    as_trained &= not (training.r_drop or training.placeholders)
    as_trained &= training.bpe_dropout == training.concatenate == 0
    retrieves, sees = recipe.image_source == "retrieved", recipe.image_source != "none"
    found = {
        "other corpus": whole not in CORPORA,
        "only pairs with a photo": whole in CORPORA and whole != corpus,
        f"only {recipe.sample or 0:,} pairs": recipe.sample,
        "semi-supervised": recipe.learning == "semi_supervised",
        "masked training": recipe.train_with_masks,
        "tiny model": model.size in (None, "tiny"),
        "other shape": not shape,
        "pre-norm": model.norm == "pre",
        "other tokeniser": recipe.tokenising.tokeniser != "moses",
        "other vocabulary": recipe.bpe.merges != (10_000 if captions else 40_000),
        "other training": not as_trained or recipe.start_from,
        "other photos": retrieves and not set(recipe.images) <= {"multi30k", "coco-train2014"},
        "other ResNet weights": sees and recipe.resnet_weights,
        "word topics": retrieves and recipe.topics.unit == "word",
        "own photo barred": retrieves and captions and not recipe.retrieval.own_photo,
    }
    return [phrase for phrase, holds in found.items() if holds]


def _changes(recipe: Recipe) -> list[tuple[str, object]]:
    """The settings in which a recipe is an ablation of the systems in the paper's tables."""
    given_and_usual: dict[str, tuple[object, object]] = {}
    if recipe.image_source != "none":
        given_and_usual["features"] = recipe.image_features, "real"
        given_and_usual["fusion"] = recipe.fusion, Fusion()
    if recipe.image_source == "retrieved":
        analysed = ("images", recipe.images) in ANALYSIS
        given_and_usual |= {
            "random_mapping": (recipe.retrieval.random_mapping, False),
            "m": (recipe.retrieval.m, 5),
            "share": (recipe.topics.caption_share or 1, 1),
            "one_image": (recipe.topics.one_image_per_topic, False),
            "images": (recipe.images if analysed else None, None),
        }
    return [(name, given) for name, (given, usual) in given_and_usual.items() if given != usual]
