"""Training a model. The work itself is in `pipeline/training.py`, which imports torch."""

from dataclasses import dataclass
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
from uvr_nmt.pipeline.stages.monolingual import Texts
from uvr_nmt.pipeline.stages.text import LearnSubwords
from uvr_nmt.settings import (
    Fusion,
    ImageSource,
    Model,
    Retrieval,
    Training,
    Unsupervised,
    shape_of,
)
from uvr_nmt.text.tokenise import TokeniserSpec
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
class ParallelData:
    train: PreparedSplit
    dev: PreparedSplit


@dataclass(frozen=True)
class MonolingualData:
    texts: Texts
    lexicon: Path
    teacher: tuple[Path, Path]  # its translation of each text
    settings: Unsupervised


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
    parallel: ParallelData | None = None
    monolingual: MonolingualData | None = None
    start_from: Path | None = None
    image_source: ImageSource = "none"
    fusion: Fusion | None = None
    table: Path | None = None
    retrieval: Retrieval | None = None
    resnet: Path | None = None  # to keep in the model's folder, for new photos
    # It is the same for jobs that differ only in their length, which can go on from one another.
    resume_key: Unkeyed[str | None] = None

    def run(self) -> None:
        from uvr_nmt.pipeline.training import train

        train(self)

    def estimate_parameters(self) -> float:
        maker = next(files_in(self.vocabularies)).maker
        words = maker.settings.merges if isinstance(maker, LearnSubwords) else USUAL_VOCABULARY
        layers, width, feed_forward, *_ = shape_of(self.shape).values()
        return width * (layers * (12 * width + 4 * feed_forward) + words)

    def estimate_memory(self) -> float:
        model = self.estimate_parameters() * 80 / 1e6  # weights, Adam, a checkpoint and activations
        return (super().estimate_memory() + model) * self.processes

    def estimate_minutes(self) -> float:
        train, settings = self.parallel and self.parallel.train, self.settings
        targets = [train.target] if train else []
        targets += [text.train for text in self.monolingual.texts] if self.monolingual else []
        by_epochs = (settings.max_epochs or 1e12) * megabytes(targets) * 1e6 / 4  # of int32
        by_updates = (settings.max_updates or 1e12) * settings.batch_tokens * settings.accumulate
        tokens = min(by_epochs, by_updates) * (MONOLINGUAL_PASSES if self.monolingual else 1)
        seconds = 6 * self.estimate_parameters() * tokens / FLOPS.get(self.device, FLOPS["cpu"])
        return super().estimate_minutes() + seconds / 60

    def estimate_output(self) -> float:
        copies = 1 + (self.monolingual.settings.iterations if self.monolingual else 0)
        copies += 4 * (self.settings.schedule == "inverse_sqrt")  # the state that it keeps
        images = self.table and self.parallel and self.parallel.train.images
        kept = files_in(images.features if images else self.resnet)
        return copies * self.estimate_parameters() * 4e-6 + expected_size(list(kept))

    def estimate_share(self, files: int) -> float:
        return 0.2 if self.monolingual or self.settings.schedule == "inverse_sqrt" else 1


@dataclass(frozen=True, kw_only=True)
class FairseqTrain(Train):
    other_code = (PLUGIN,)

    python: Path

    def run(self) -> None:
        from uvr_nmt.pipeline.fairseq import train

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
