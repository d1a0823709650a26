"""A supervised training job, whichever engine runs it: its data, first weights and model folder."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uvr_nmt.atomic import replacing
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.contents import (
    describe_languages,
    load_model,
    load_profile,
    save_model,
    save_profile,
    write_curve,
)
from uvr_nmt.model_folder.manifest import FEATURES, RESNET, Manifest, longest_source
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.inputs import SentenceImages
from uvr_nmt.models.kinds import new_model
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.provenance import environment
from uvr_nmt.sentences import Vocabularies
from uvr_nmt.settings import Decoding, Fusion, ImageSource, Model, Retrieval, Training
from uvr_nmt.stages import RECORD
from uvr_nmt.text.profile import PROFILE_SAMPLE, SourceProfile
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import EOS
from uvr_nmt.text.tokenise import Tokeniser, TokeniserSpec
from uvr_nmt.text.vocabularies import load_codec
from uvr_nmt.training.batches import Pairs
from uvr_nmt.training.schedule import Schedule

SAMPLE = 2000  # sentences whose images set the mean and scale of all features


@dataclass(frozen=True)
class Prepared:
    """A split as the preparation stages leave it."""

    ids: Path
    images: Path | None
    features: Path | None

    def open(self) -> Pairs:
        """Everything stays memory-mapped."""
        source, target = (Sequences.open(self.ids / f"{side}.npy") for side in ("source", "target"))
        arrays = [np.load(path, mmap_mode="r") for path in (self.images, self.features) if path]
        # The decoder starts from EOS, as in fairseq.
        return Pairs(source, target, SentenceImages(*arrays) if arrays else None, EOS)


@dataclass(frozen=True)
class SupervisedJob:
    languages: tuple[str, str]
    tokenising: tuple[TokeniserSpec, TokeniserSpec]
    subwords: tuple[Path, Path]
    train: Prepared
    dev: Prepared
    image_source: ImageSource
    table: Path | None
    retrieval: Retrieval | None
    resnet: Path | None
    start_from: Path | None
    shape: Model
    fusion: Fusion | None
    settings: Training
    seed: int

    @cached_property
    def vocabularies(self) -> Vocabularies:
        codecs = {folder: load_codec(folder) for folder in set(self.subwords)}
        longest = longest_source(self.train.open().source.lengths())
        if self.start_from:
            longest = max(longest, Manifest.load(self.start_from).longest_source)
        return Vocabularies(codecs[self.subwords[0]], codecs[self.subwords[1]], longest)

    @property
    def teaches_placeholders(self) -> bool:
        """A model that is fine-tuned may have a vocabulary without them."""
        return bool(self.settings.placeholders and self.vocabularies.target.has_placeholders)

    def first_model(self) -> Seq2Seq:
        torch.manual_seed(self.seed)
        images, dev_images = self.train.open().images, self.dev.open().images
        width = images.features.shape[1] if images else None
        if dev_images and dev_images.features.shape[1] != width:
            raise UserError(
                f"{self.dev.features}: dev's features are not {width} wide, as train's are"
            )
        size = len(self.vocabularies.target)
        architecture = Architecture.of(self.shape, size, width, self.fusion or Fusion())
        weights: dict[str, torch.Tensor] = {}
        if self.start_from:
            architecture, weights = self._inherit(self.start_from, architecture)
        model = new_model(architecture)
        if images and model.fusion:
            ids = np.unique(images.ids[:: max(1, len(images.ids) // SAMPLE)])
            if (ids >= 0).any():
                model.fusion.standardise(torch.from_numpy(images.features[ids[ids >= 0]]).float())
        model.load_state_dict(model.state_dict() | weights)
        return model

    def pack(
        self,
        out: Path,
        model: Seq2Seq,
        curve: Sequence[dict[str, float]],
        schedule: Schedule,
        **record: Any,
    ) -> None:
        """Write `out/model`. An earlier one stays until this one is whole."""
        codecs = dict(zip(self.languages, self.vocabularies[:2], strict=True))
        origin = f"seed {self.seed}"  # of the first weights
        profile, placeholders = self._profile(), self.teaches_placeholders
        if self.start_from:
            parent, source = Manifest.load(self.start_from), self.languages[0]
            origin = parent.training.get("origin", "")
            profile = profile.after(load_profile(self.start_from, parent, source, codecs[source]))
            placeholders |= parent.placeholders
        record |= {"job": out.name, "seed": self.seed, "origin": origin}
        record |= {"optimiser": schedule.optimiser, "learning_rate": schedule.peak}
        manifest = Manifest(
            architecture=model.architecture,
            parameters=model.count_parameters(),
            languages=describe_languages(codecs, [x.load() for x in self.tokenising]),
            directions=[self.languages],
            image_source=self.image_source,
            retrieval=self.retrieval,
            decoding=Decoding(),
            training=record | {"settings": asdict(self.settings), **environment()},
            longest_source=self.vocabularies.longest_source,
            placeholders=placeholders,
            profiles=[self.languages[0]],
        )
        with replacing(out / "model") as folder:
            if self.table and self.train.features:
                shutil.copytree(self.table, folder, ignore=shutil.ignore_patterns(".*", RECORD))
                shutil.copyfile(self.train.features, folder / FEATURES)
            save_profile(folder, self.languages[0], profile)
            write_curve(folder, curve)
            if self.resnet:
                shutil.copyfile(self.resnet, folder / RESNET)
            save_model(folder, manifest, model, codecs)

    def _profile(self) -> SourceProfile:
        pairs = self.train.open()
        sources, targets = (
            list(map(codec.decode, text.sample(PROFILE_SAMPLE).tolist()))
            for codec, text in zip(self.vocabularies[:2], (pairs.source, pairs.target), strict=True)
        )
        tokeniser = Tokeniser(self.languages[0], self.tokenising[0].load())
        return SourceProfile.learn(tokeniser, sources, targets, paired=True)

    def _inherit(self, folder: Path, wanted: Architecture) -> tuple[Architecture, dict[str, Any]]:
        """The stored shape and weights, with this job's images and dropout."""
        manifest = Manifest.load(folder)
        model, stored = load_model(folder, manifest, torch.device("cpu")), manifest.architecture
        if self.languages != manifest.directions[0]:
            model = model.turned()
            sizes = [len(codec) for codec in self.vocabularies[:2]]
            stored = replace(stored, source_vocabulary=sizes[0], vocabulary=sizes[1])
        if stored.image_width not in (None, wanted.image_width):
            raise UserError(
                f"start_from: {folder} reads features of width {stored.image_width}, "
                f"but these have width {wanted.image_width}"
            )
        if stored.kind == "lstm" and wanted.image_width:
            raise UserError(f"start_from: {folder} is an LSTM, which cannot read images")
        gating = stored if stored.image_width else wanted
        architecture = replace(
            stored,
            dropout=wanted.dropout,
            image_width=wanted.image_width,
            interpolate=gating.interpolate,
            fixed_gate=gating.fixed_gate,
        )
        return architecture, model.state_dict()
