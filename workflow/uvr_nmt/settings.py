"""Every setting, with its default and description.

These are plain dataclasses, so the numerical code can take them without a config library.
`config/` has pydantic check them, with the bounds given here.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

Precision = Literal["auto", "fp32", "bf16", "fp16"]
SearchPrecision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
AlignmentMethod = Literal["self-learning", "gan", "procrustes", "least-squares"]
Size = Literal["tiny", "base", "big"]
ImageSource = Literal["none", "retrieved", "own"]
Probe = Literal["wrong_images", "masked_colours", "masked_nouns", "new_topics"]

MAX_BEAM, MAX_PENALTY = 100, 20
# Names become folder names, so they hold no separator and start with no dot.
NAME = re.compile(r"\w[\w.+-]{0,79}")


def setting(default: Any, description: str, **bounds: Any) -> Any:
    metadata = {"description": description, **bounds}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def required(description: str, **bounds: Any) -> Any:
    return field(metadata={"description": description, **bounds})


class Section:
    __pydantic_config__: ClassVar = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }


@dataclass(frozen=True, kw_only=True)
class Tokenising(Section):
    tokeniser: Literal["auto", "moses", "joiner", "none"] = setting(
        "auto",
        "`auto` is the reversible `joiner`. `moses` rewrites punctuation, and is for comparing "
        "with papers. `none` suits text that is already tokenised.",
    )
    letters: str | None = setting(
        None,
        "Marks that `joiner` takes for letters, such as `+`. Unset, they are learned from each "
        "language's training text.",
        pattern=r"^\S*$",
    )
    lowercase: bool = setting(False, "Lower-case all text. Scores then ignore case.")
    unescape: bool = setting(False, "Undo escapes such as `&quot;`, which an earlier tool left.")


@dataclass(frozen=True, kw_only=True)
class Cleaning(Section):
    max_words: int = setting(250, "Drop training pairs with a longer side.", gt=0)
    max_ratio: float = setting(
        9.0, "Drop training pairs where one side is more than this many times the other.", ge=1
    )
    keep_overlap: bool = setting(
        False,
        "Keep training text that repeats a dev or test sentence, as the papers do. "
        "Each score then says so.",
    )


@dataclass(frozen=True, kw_only=True)
class Bpe(Section):
    merges: int | None = setting(
        None, "Merges, learned from all languages together. Unset, it follows the corpus.", gt=0
    )
    tool: Literal["auto", "subword-nmt", "sentencepiece"] = setting(
        "auto", "`auto` is SentencePiece if either language is written without spaces."
    )


@dataclass(frozen=True, kw_only=True)
class Topics(Section):
    w: int = setting(8, "Topics kept for each caption and each sentence.", gt=0, le=32)
    unit: Literal["word", "subword"] = setting("word", "What a topic is.")
    min_weight: float | None = setting(
        None, "Drop topics whose weight, count × log(G / (1 + df)), is lower."
    )
    stopwords: Path | None = setting(
        None, "A file of stop-words, one a line, in place of stopwords-iso's list."
    )
    caption_share: float | None = setting(
        None, "Use a random share of the captions. A larger share includes a smaller.", gt=0, le=1
    )
    one_image_per_topic: bool = setting(
        False, "Keep one random image for each topic, as the authors' released code does."
    )


@dataclass(frozen=True, kw_only=True)
class Retrieval(Section):
    m: int = setting(5, "Images for each sentence. With 0, the model is a `text` one.", ge=0)
    own_photo: bool = setting(False, "Let a sentence retrieve its own photo, as the paper does.")
    random_mapping: bool = setting(False, "A control: give each sentence random images.")


@dataclass(frozen=True, kw_only=True)
class Model(Section):
    size: Size | None = setting(
        None, "The Transformer's shape. Unset, it is `tiny`, or `base` for a large corpus."
    )
    norm: Literal["pre", "post"] = setting("pre", "Layer norm before or after each sublayer.")
    layers: int | None = setting(None, "Layers in each stack, in place of the size's.", gt=0)
    width: int | None = setting(None, "Width, in place of the size's.", ge=4, multiple_of=2)
    feed_forward: int | None = setting(None, "Feed-forward width, in place of the size's.", gt=0)
    heads: int | None = setting(None, "Attention heads, in place of the size's.", gt=0)
    dropout: float | None = setting(
        None,
        "Dropout on embeddings and sublayers. Unset, it follows the corpus for `tiny`, and is "
        "Vaswani et al.'s for the other sizes.",
        ge=0,
        le=0.9,
    )
    attention_dropout: float = setting(0.0, "Dropout on attention weights.", ge=0, le=0.9)


@dataclass(frozen=True, kw_only=True)
class Fusion(Section):
    interpolate: bool = setting(
        False, "Use (1 − λ)·H + λ·H̄, as the authors' released code does, in place of H + λ·H̄."
    )
    gate: float | None = setting(None, "A fixed λ, in place of the learned one.", gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class Decoding(Section):
    beam: int = setting(5, "Beam size; 1 is greedy.", gt=0, le=MAX_BEAM)
    length_penalty: float | None = setting(
        None,
        "A hypothesis scores log p / length ^ this. Unset, it is tuned on the dev set for each "
        "direction, or is 1 for a system that has none.",
        ge=-MAX_PENALTY,
        le=MAX_PENALTY,
    )
    max_length_ratio: float = setting(2.0, "Most output subwords for each input subword.", ge=0)
    max_length_extra: int = setting(10, "Output subwords allowed beyond that.", gt=0)
    precision: SearchPrecision = setting(
        "auto", "`auto` is the fastest format that the device has. `int8` is for CPUs."
    )
    safeguards: bool = setting(
        True,
        "Split sentences, protect spans and bar loops. With `false` the model is given each line "
        "as it is, as in the papers.",
    )


@dataclass(frozen=True, kw_only=True)
class Training(Section):
    max_epochs: int | None = setting(
        None,
        "Stop after this many passes over the corpus. With neither this nor `max_updates`, the "
        "length follows the corpus.",
        gt=0,
    )
    max_updates: int | None = setting(None, "Stop after this many updates.", gt=0)
    batch_tokens: int | None = setting(
        None,
        "Most subwords on either side of a batch, padding included. Unset, it follows the corpus.",
        gt=0,
    )
    accumulate: int = setting(1, "Batches in each update.", gt=0)
    optimiser: Literal["adam", "muon"] | None = setting(
        None,
        "`adam` or `muon`, for the layers' matrices. Unset, it is Muon for a tiny model that "
        "trains for 1,000 updates or more, unless it is unsupervised or is fine-tuned.",
    )
    learning_rate: float | None = setting(
        None,
        "The peak rate. Unset, it is that of the size nearest in width, a fifth of that for "
        "fine-tuning, and 0.003 for an unsupervised system.",
        gt=0,
    )
    schedule: Literal["linear", "inverse_sqrt"] = setting(
        "linear", "The decay after warm-up. `linear` reaches zero at the end of training."
    )
    warmup: int | None = setting(
        None,
        "Warm-up updates. Unset, it is 300 for pre-norm and 2,000 for post-norm, "
        "but at most a third of training.",
        gt=0,
    )
    label_smoothing: float = setting(0.1, "Probability spread over the vocabulary.", ge=0, lt=1)
    r_drop: float | None = setting(
        None, "R-Drop's α: each batch is run twice, and pays for the two runs' disagreement.", gt=0
    )
    bpe_dropout: float | None = setting(
        None,
        "The chance that a subword is split in two, anew each epoch. Unset, it follows the corpus.",
        ge=0,
        le=0.9,
    )
    concatenate: float | None = setting(
        None,
        "The share of batches whose pairs are joined in twos and threes, which teaches longer "
        "sentences than the corpus has. Unset, it follows the corpus.",
        ge=0,
        le=1,
    )
    placeholders: float = setting(
        0.1,
        "The share of pairs that teach the model to carry protected spans, anew each epoch. "
        "It needs subwords, and our own engine.",
        ge=0,
        le=1,
    )
    weight_decay: float = setting(0.1, "AdamW's decay, on weight matrices.", ge=0)
    precision: Precision = setting(
        "auto",
        "`auto` is bf16 where the device has it, else fp16 on a GPU and fp32 on a CPU. "
        "Any other value holds for validation and back-translation too.",
    )
    validate_every: int | None = setting(
        None,
        "Updates between validations. Unset, it is once an epoch, but with `linear` decay at most "
        "10 times in all.",
        gt=0,
    )
    validation_beam: int = setting(1, "Beam size for validation.", gt=0, le=MAX_BEAM)
    choose_by: Literal["chrf", "bleu"] | None = setting(
        None, "The dev score that chooses the checkpoint. Unset, it is chrF, or in fairseq BLEU."
    )
    patience: int | Literal["auto"] | None = setting(
        "auto",
        "Stop after this many validations with no better dev score. `auto` is 10 with "
        "`inverse_sqrt`, and never stops a `linear` decay, whose best weights come at its end.",
    )
    average_last: int | None = setting(
        None, "Average the last so many validated checkpoints. Unset, keep the best one.", gt=0
    )


@dataclass(frozen=True, kw_only=True)
class Vectors(Section):
    files: dict[str, Path] = setting(
        dict, "By language, a fastText, word2vec or GloVe file, in place of training on the text."
    )
    wikipedia: bool = setting(False, "Download fastText's Wikipedia vectors: en, de or fr.")
    width: int = setting(100, "Of trained vectors. A very small vocabulary gets less.", ge=2)
    min_count: int = setting(3, "A rarer word is unknown, and is carried over as it is.", gt=0)
    vocabulary: int = setting(30_000, "Most words in each language.", ge=100, le=200_000)


@dataclass(frozen=True, kw_only=True)
class Alignment(Section):
    method: AlignmentMethod = setting("self-learning", "The last two need a `dictionary`.")
    dictionary: Path | None = setting(None, "Word pairs to start from, source first, one a line.")
    test_dictionary: Path | None = setting(None, "Word pairs on which precision is reported.")
    words: int = setting(4000, "The most frequent words, that the map is learned from.", ge=50)
    gan_steps: int = setting(5000, "Steps of the map, for `gan`.", gt=0)


@dataclass(frozen=True, kw_only=True)
class FirstTranslation(Section):
    refine: bool = setting(True, "Refine the lexicon by context, spelling and frequency.")
    teacher: Literal["statistical", "word-by-word"] = setting(
        "statistical", "What the first iteration learns from."
    )


@dataclass(frozen=True, kw_only=True)
class Unsupervised(Section):
    model: Literal["transformer", "lstm"] = setting("transformer", "Its shape is from `model`.")
    subwords: bool | None = setting(
        None,
        "Read and write subwords, so that no word is unknown. Unset, it is on if either language "
        "is written without spaces.",
    )
    iterations: int = setting(5, "Equal parts of training, each ending in a checkpoint.", gt=0)
    refresh_every: int | None = setting(
        50, "Updates between back-translations. Unset, it is once an iteration.", gt=0
    )
    denoising: float = setting(0.5, "The weight of rebuilding a sentence from a noisy copy.", ge=0)
    fade_denoising: bool = setting(True, "Lower that to nothing over the first iteration.")
    translation: float = setting(1.0, "The weight of rebuilding it from its translation.", ge=0)
    adversarial: float = setting(0.0, "The weight of fooling the discriminator.", ge=0)
    word_dropout: float = setting(0.1, "Noise: the chance that a word is dropped.", ge=0, lt=1)
    shuffle: int = setting(3, "Noise: the most places that a word moves.", ge=0)
    noisy_back_translation: bool = setting(False, "Add noise to the model's own translations too.")
    start_from_vectors: bool = setting(True, "Start the embeddings from the aligned vectors.")


@dataclass(frozen=True, kw_only=True)
class SemiSupervised(Section):
    temperature: float = setting(
        2.0,
        "Each corpus and text gets batches in proportion to its size to the power of 1 / this. "
        "Higher values favour the small ones.",
        ge=1,
    )
    pretraining: float = setting(
        0.25, "The share of training before the model's own back-translations.", gt=0, lt=1
    )
    teacher: bool | None = setting(
        None,
        "Pretrain on the statistical teacher's translations, in place of denoising. Unset, it is "
        "on if each language has 1,000 lines of monolingual text.",
    )
    refresh_every: int = setting(100, "Updates between back-translations.", gt=0)
    tagged: bool = setting(False, "Mark back-translations with a tag (Caswell et al., 2019).")
    sampled: bool = setting(
        True,
        "Sample back-translations from the ten likeliest words (Edunov et al., 2018), in place of "
        "greedy search.",
    )


@dataclass(frozen=True, kw_only=True)
class Photos(Section):
    image_ids: Path | None = setting(None, "A file whose line n names the photo of line n.")
    photos: Path | None = setting(None, "The folder that holds those photos.")
    features: Path | None = setting(
        None, "In place of `photos`, a `.npy` array with one row for each line."
    )


@dataclass(frozen=True, kw_only=True)
class Split(Photos):
    source: tuple[Path, ...] = setting(
        (), "One or more files of source sentences: text, SGML or XML."
    )
    target: tuple[Path, ...] = setting(
        (), "Their translations, file for file. With one source file, each is another reference."
    )
    file: tuple[Path, ...] = setting(
        (), "One or more files with both sides: a table, TMX, or WMT's XML."
    )
    columns: tuple[str, str] | None = setting(
        None,
        "The source's and the target's column, if they are not called by their language codes, "
        "or `source` and `target`. In a TSV with no header, their numbers.",
    )
    rows: Literal["all", "odd", "even"] = setting(
        "all", "Take every other pair, so that one file can give both a dev set and a test set."
    )


@dataclass(frozen=True, kw_only=True)
class Corpus(Section):
    source: str = required("The source language's code, such as `en`. `monolingual` implies it.")
    target: str = required("The target language's code.")
    train: Split | None = setting(
        None,
        "The training pairs. With no `monolingual`, an unsupervised system takes a different half "
        "for each language.",
    )
    monolingual: dict[str, tuple[Path, ...]] = setting(
        dict,
        "By language, one or more files of text. `unsupervised` needs both languages, and "
        "`semi_supervised` takes either.",
    )
    word_list: Split | None = setting(
        None, "Words or phrases with their translations, for `semi_supervised`."
    )
    related: tuple[str, ...] = setting(
        (),
        "Other corpora that share a language with this one. `semi_supervised` learns from their "
        "training pairs too.",
    )
    more_captions: dict[str, tuple[Path, ...]] = setting(
        dict, "By language, files with more text for each line of `train`, halved along with it."
    )
    dev: Split | None = setting(
        None,
        "The pairs that choose the checkpoint. Unset, 5% of `train`, up to 1,000, is held out.",
    )
    tests: dict[str, Split] = setting(dict, "Test sets by name. With none, the dev set is scored.")

    def splits(self) -> dict[str, Split]:
        """Those that it has, by their place in the config."""
        named = {"train": self.train, "dev": self.dev, "word_list": self.word_list}
        named |= {f"tests.{name}": split for name, split in self.tests.items()}
        return {name: split for name, split in named.items() if split}


@dataclass(frozen=True, kw_only=True)
class Collection(Photos):
    captions: Path = required(
        "Captions, one a line. COCO's JSON, Flickr's files and tables need no `image_ids`."
    )
    more_captions: tuple[Path, ...] = setting(
        (), "Files with another caption for each line of `image_ids`."
    )
    columns: tuple[str, str] | None = setting(
        None, "A table's image column and caption column, if they have unusual names."
    )
    language: str | None = setting(None, "The captions' language. Unset, it is the source's.")


@dataclass(frozen=True, kw_only=True)
class Recipe(Section):
    """All that an experiment or a system may override."""

    image_source: ImageSource = setting(
        "none", "The images that the model reads. `text`, `vr` and `mmt` differ only in this."
    )
    learning: Literal["supervised", "semi_supervised", "unsupervised"] = setting(
        "supervised", "What the model learns from: pairs, all that the corpus has, or only text."
    )
    engine: Literal["native", "fairseq"] = setting("native", "What trains and decodes.")
    start_from: Path | None = setting(
        None,
        "A model folder to start from. Its shape and tokenising are kept, and its vocabulary is "
        "extended if the corpus has another language.",
    )
    images: tuple[str | Collection, ...] = setting(
        ("multi30k",),
        "The captioned photos to retrieve from: a built-in name, your own files, or a list.",
        min_length=1,
    )
    image_features: Literal["real", "shuffled", "random"] = setting(
        "real", "Controls: give each photo another's features, or noise with their mean and spread."
    )
    sample: int | None = setting(
        None,
        "Train on this many random pairs, drawn anew for each seed. Their photos are in no table. "
        "With no `monolingual`, `semi_supervised` takes a different half of the rest for each "
        "language.",
        gt=0,
    )
    train_with_masks: bool = setting(
        False, "Mask colours in a third of the training sources, and nouns in a third, for probes."
    )
    resnet_weights: Path | None = setting(
        None, "ResNet50 weights (`.safetensors` or `.pth`), in place of torchvision's V1."
    )
    tokenising: Tokenising = Tokenising()
    cleaning: Cleaning = Cleaning()
    bpe: Bpe = Bpe()
    topics: Topics = Topics()
    retrieval: Retrieval = Retrieval()
    model: Model = Model()
    fusion: Fusion = Fusion()
    training: Training = Training()
    decoding: Decoding = Decoding()
    vectors: Vectors = Vectors()
    alignment: Alignment = Alignment()
    lexicon: FirstTranslation = FirstTranslation()
    unsupervised: Unsupervised = Unsupervised()
    semi_supervised: SemiSupervised = SemiSupervised()
    score_steps: bool = setting(
        False, "Also score an unsupervised system word by word, by its teacher and each iteration."
    )


@dataclass(frozen=True, kw_only=True)
class System(Recipe):
    extends: str | None = setting(None, "The system whose settings this one starts from.")


@dataclass(frozen=True, kw_only=True)
class Experiment(Recipe):
    corpus: str = required("A name from `corpora`, or a built-in corpus.")
    systems: tuple[str, ...] = setting(
        ("text", "vr"), "The systems to train. The first is the baseline.", min_length=1
    )
    seeds: tuple[int, ...] = setting((1,), "One model is trained for each.", min_length=1)
    name: str = setting("scores", "For `only`. Those of one name and corpus share a table.")
    title: str | None = setting(None, "That table's heading in the report.")
    tests: tuple[str, ...] = setting((), "The test sets to score, or `dev`. Unset, it is all.")
    probes: tuple[Probe, ...] = setting((), "Variants of each test set to score as well.")
    sweep: dict[str, tuple[int | float, ...]] = setting(
        dict,
        "One setting and its values, as in `{retrieval.m: [1, 3]}`. "
        "The last system is also trained with each.",
        max_length=1,
    )


@dataclass(frozen=True, kw_only=True)
class Config(Recipe):
    name: str = required("The run's folder under `results_dir`.")
    extends: str | None = setting(None, "A preset whose settings this file starts from.")
    experiments: tuple[Experiment, ...] = required("What to train and score.", min_length=1)
    only: tuple[str, ...] = setting(
        (), "Run just these experiments, each given as `NAME`, `CORPUS` or `NAME/CORPUS`."
    )
    corpora: dict[str, Corpus] = setting(dict, "Your own corpora by name.")
    systems: dict[str, System] = setting(dict, "Your own systems by name.")
    missing_images: Literal["error", "skip"] = setting(
        "error", "`skip` leaves out the captions and pairs whose photo is absent."
    )
    data_dir: Path = setting(Path("data"), "Where public data is looked for. It is only read.")
    results_dir: Path = setting(Path("results"), "Where outputs go.")
    cache_dir: Path | None = setting(None, "Where downloads go. Unset, it is the user's cache.")
    mirror: str | None = setting(
        None, "A base URL to download from, which holds each file under its own name."
    )
    checksums: dict[str, str] = setting(
        dict, "By file name, a sha256 hash in place of the pinned one, for a repacked archive."
    )
    device: Literal["auto", "cpu", "cuda"] = setting(
        "auto", "`auto` takes a GPU if there is one. On a cluster, `cuda` asks for them."
    )
    processes: int = setting(1, "Processes that train each model, each with a GPU if any.", gt=0)
    keep_models: bool = setting(
        False, "Use a finished model that differs only in the code that made it. For upgrades."
    )
    fairseq_python: Path | None = setting(
        None, "A Python that has fairseq. Unset, `envs/fairseq.yaml` is installed in `cache_dir`."
    )


SYSTEMS: dict[str, dict[str, Any]] = {
    "text": {"image_source": "none"},
    "vr": {"image_source": "retrieved"},
    "mmt": {"image_source": "own"},
    "semi_supervised": {"learning": "semi_supervised"},
    "unsupervised": {"learning": "unsupervised"},
    "unsupervised_paper": {
        "learning": "unsupervised",
        "lexicon": {"refine": False, "teacher": "word-by-word"},
        "unsupervised": {
            "model": "lstm",
            "iterations": 3,
            "refresh_every": None,
            "denoising": 1,
            "fade_denoising": False,
            "adversarial": 1,
            "noisy_back_translation": True,
        },
        "model": {"layers": 3, "width": 300},
    },
}

# Base and big are from Vaswani et al. (2017); tiny's shape is from Wu et al. (2021).
SIZES: dict[str, dict[str, Any]] = {
    "tiny": {"layers": 4, "width": 128, "feed_forward": 256, "heads": 4, "dropout": 0.15},
    "base": {"layers": 6, "width": 512, "feed_forward": 2048, "heads": 8, "dropout": 0.1},
    "big": {"layers": 6, "width": 1024, "feed_forward": 4096, "heads": 16, "dropout": 0.3},
}
LEARNING_RATES = {"tiny": 5e-3, "base": 7e-4, "big": 5e-4}
MUON_UPDATES = 1000  # Muon is far behind Adam in much shorter runs
FINE_TUNING_RATE = 0.2  # of the size's
UNSUPERVISED_RATE = 3e-3
WARMUPS = {"pre": 300, "post": 2000}


def shape_of(model: Model) -> dict[str, Any]:
    """The size's values, each replaced by the one that the user gave."""
    return {
        name: default if (value := getattr(model, name)) is None else value
        for name, default in SIZES[model.size or "tiny"].items()
    }


def nearest_size(model: Model) -> str:
    """The named size whose width is nearest, since the learning rate must suit the width."""
    width = shape_of(model)["width"]
    return min(SIZES, key=lambda size: abs(math.log2(width / SIZES[size]["width"])))
