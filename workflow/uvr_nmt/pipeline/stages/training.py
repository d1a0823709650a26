"""Training a model. The work itself is in `pipeline/training/`, which imports torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.pipeline.stage import (
    RECORD,
    Cost,
    DeviceStage,
    Output,
    Rule,
    Stage,
    Unkeyed,
    expected_size,
    files_in,
    megabytes,
)
from uvr_nmt.pipeline.stages.text import LearnSubwords
from uvr_nmt.settings import (
    Fusion,
    ImageSource,
    Model,
    Retrieval,
    SemiSupervised,
    Training,
    Unsupervised,
    shape_of,
)
from uvr_nmt.text.tokenise import TokeniserSpec
from uvr_nmt.training.sizing import CorpusSize, sized_model, sized_training
from uvr_nmt.util.atomic import replacing

if TYPE_CHECKING:
    from uvr_nmt.models.seq2seq import SentenceImages

# For estimates.
FLOPS = {"cpu": 5e10, "cuda": 1e13}  # that a slow device sustains
MONOLINGUAL_PASSES = 3  # over each token: denoising, back-translating, and learning from that
USUAL_VOCABULARY = 30_000
PLUGIN = "uvr_nmt.interop.fairseq.uvr_plugin"


@dataclass(frozen=True)
class ImageFiles:
    ids: Path
    features: Path

    def open(self) -> "SentenceImages":
        from uvr_nmt.models.seq2seq import SentenceImages

        return SentenceImages(np.load(self.ids, "r"), np.load(self.features, "r"))


@dataclass(frozen=True)
class PreparedSplit:
    source: Path  # token ids, like the target
    target: Path
    images: ImageFiles | None


@dataclass(frozen=True)
class RelatedPairs:
    languages: tuple[str, str]
    pairs: PreparedSplit


@dataclass(frozen=True)
class PreparedText:
    side: int  # 0 for the corpus's source language, and 1 for its target
    tokens: Path
    train: Path  # token ids, like the rest
    dev: Path  # for round trips
    teacher: Path | None  # its translation of `train`


@dataclass(frozen=True)
class AlignedWords:
    lexicon: Path  # which has their vectors
    vocabularies: tuple[Path, Path]


@dataclass(frozen=True)
class FinishedModel(Stage):
    # A finished model must survive a rerun that fails, so Snakemake knows only of the record.
    record, model = Output(RECORD), Output("model", "undeclared")


@dataclass(frozen=True)
class Train(FinishedModel, DeviceStage):
    """Train one system with one seed, resuming if an earlier try was cut off."""

    rule = Rule("train", Cost(4000, 0.5))

    languages: tuple[str, str]
    tokenising: tuple[TokeniserSpec, TokeniserSpec]
    vocabularies: tuple[Path, Path]
    shape: Model
    settings: Training
    seed: int
    pairs: PreparedSplit | None = None
    dev: PreparedSplit | None = None  # without it, round trips choose the checkpoint
    texts: list[PreparedText] = field(default_factory=list)
    word_list: PreparedSplit | None = None
    related: list[RelatedPairs] = field(default_factory=list)
    aligned_words: AlignedWords | None = None  # for the embeddings to start from
    unsupervised: Unsupervised | None = None
    semi_supervised: SemiSupervised | None = None
    start_from: Path | None = None
    is_fine_tuning: bool = False  # or else that model has a new direction to learn
    image_source: ImageSource = "none"
    fusion: Fusion | None = None
    features: Path | None = None
    table: Path | None = None
    retrieval: Retrieval | None = None
    resnet: Path | None = None  # to keep in the model's folder, for new photos
    # It is the same for jobs that differ only in their length, which can go on from one another.
    resume_key: Unkeyed[str | None] = None

    @property
    def directions(self) -> list[tuple[str, str]]:
        both = self.unsupervised or self.semi_supervised
        return [self.languages, self.languages[::-1]] if both else [self.languages]

    def run(self) -> None:
        from uvr_nmt.pipeline.training.run import train

        train(self)

    def estimate_parameters(self) -> float:
        maker = next(files_in(self.vocabularies)).maker
        words = maker.settings.merges if isinstance(maker, LearnSubwords) else None
        shape = shape_of(sized_model(self.shape, self.estimate_corpus()))
        layers, width, feed_forward, *_ = shape.values()
        return width * (layers * (12 * width + 4 * feed_forward) + (words or USUAL_VOCABULARY))

    def estimate_corpus(self) -> CorpusSize:
        corpora = filter(None, [self.pairs, *(each.pairs for each in self.related)])
        targets = [
            x for each in corpora for x in (each.target, each.source)[: len(self.directions)]
        ]
        targets += [text.train for text in self.texts]
        return CorpusSize(1 + int(megabytes(targets) * 1e6 / 4))  # of int32

    def estimate_memory(self) -> float:
        model = self.estimate_parameters() * 80 / 1e6  # weights, Adam, a checkpoint and activations
        return (super().estimate_memory() + model) * self.processes

    def estimate_minutes(self) -> float:
        settings = sized_training(self.settings, corpus := self.estimate_corpus())
        by_epochs = (settings.max_epochs or 1e12) * corpus.subwords
        by_updates = (
            (settings.max_updates or 1e12) * (settings.batch_tokens or 0) * settings.accumulate
        )
        tokens = min(by_epochs, by_updates) * (MONOLINGUAL_PASSES if self.texts else 1)
        seconds = 6 * self.estimate_parameters() * tokens / FLOPS.get(self.device, FLOPS["cpu"])
        return super().estimate_minutes() + seconds / 60

    def estimate_output(self) -> float:
        copies = 1 + (self.unsupervised.iterations if self.unsupervised else 0)
        copies += 4 * (self.settings.schedule == "inverse_sqrt")  # the state that it keeps
        kept = files_in(self.features if self.table else self.resnet)
        return copies * self.estimate_parameters() * 4e-6 + expected_size(list(kept))

    def estimate_share(self, files: int) -> float:
        return 0.2 if self.unsupervised or self.settings.schedule == "inverse_sqrt" else 1


@dataclass(frozen=True, kw_only=True)
class FairseqTrain(Train):
    other_code = (PLUGIN,)

    python: Path

    def run(self) -> None:
        from uvr_nmt.pipeline.training.fairseq import train

        train(self)


@dataclass(frozen=True)
class RestoreModel(FinishedModel):
    """Take back a published model whose training's folder has been deleted."""

    rule = Rule("restore_model", local=True)

    published: Unkeyed[Path]

    def run(self) -> None:
        manifest = Manifest.load(self.published)
        if manifest.training.get("job") != self.out.name:
            raise UserError(f"{self.published}: was replaced after this run began. Run it again.")
        with replacing(self.model) as folder:
            manifest.copy_files(self.published, folder)

    def estimate_output(self) -> float:
        return megabytes([self.published])
