"""The `train` stage: a job's data as tasks, its first weights, and the model folder it ends in."""

import copy
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import (
    Request,
    Vocabularies,
    translate_greedily,
    translate_sentences,
)
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.round_trip import MOST_COPIED, criterion, round_trip
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.model_folder import contents
from uvr_nmt.model_folder.manifest import FEATURES, RESNET, ROUND_TRIP, Manifest, longest_source
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.inference import for_inference
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.pipeline.stage import RECORD
from uvr_nmt.pipeline.stages.training import MonolingualData, PreparedSplit, Train
from uvr_nmt.settings import UNSUPERVISED_RATE, Decoding, Fusion, Training
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.placeholders import PlaceholderNoise, Side
from uvr_nmt.text.profile import PROFILE_SAMPLE, SourceProfile
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.text.vocabularies import load_vocabulary
from uvr_nmt.training import loop
from uvr_nmt.training.batches import BatchOrder, Pairs
from uvr_nmt.training.checkpoints import Checkpoints, Progress
from uvr_nmt.training.noise import BpeDropout
from uvr_nmt.training.objective import mean_loss, translation_objective
from uvr_nmt.training.process_group import ProcessGroup, join_group
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.training.step import compile_layers, worth_compiling
from uvr_nmt.training.tasks import (
    Augmentation,
    BackTranslation,
    Denoising,
    Parallel,
    Task,
    TaskBatches,
)
from uvr_nmt.util.atomic import replacing, write_json
from uvr_nmt.util.devices import pick_dtype
from uvr_nmt.util.progress import progress
from uvr_nmt.util.provenance import environment
from uvr_nmt.util.reading import read_lines

FEATURE_SAMPLE = 2000  # sentences whose images set the mean and scale of all features

log = logging.getLogger(__name__)


def train(job: Train) -> None:
    device, run = torch.device(job.device), TrainingRun(job)
    model, dtype = run.first_model().to(device), pick_dtype(job.settings.precision, device)
    checkpoints = Checkpoints(job.out / "resume")
    with join_group(device) as group:
        tasks, settings = run.tasks(model, group)
        # Back-translation needs the model as it is, so it cannot be prepared an update ahead.
        batches = TaskBatches(tasks, device, group, device.type == "cuda" and not job.monolingual)
        schedule = Schedule.of(settings, job.shape, batches.updates_per_epoch, bool(job.start_from))
        # Linear decay depends on where it ends, so no other length of run can use its state.
        keeps_state = job.resume_key and schedule.decay == "inverse_sqrt"
        resume_key = f"{job.resume_key}-{schedule.warmup}-{schedule.optimiser}"
        if keeps_state:
            group.on_rank_zero(partial(checkpoints.take_over_shorter, resume_key, schedule.updates))
        log.info(
            f"{job.out.name}: {model.count_parameters():,} parameters, {schedule.updates:,} "
            f"updates of {schedule.optimiser}, in {dtype} on {device}, in {group.size} process(es)"
        )
        adversarial = job.monolingual.settings.adversarial if job.monolingual else 0
        settings = replace(settings, optimiser=schedule.optimiser)
        objective = translation_objective(model, settings, schedule.peak, adversarial)
        if worth_compiling(model, schedule.updates * settings.accumulate // group.size):
            compile_layers(model)
            objective = replace(objective, compiled=True)
        with progress(job.out.name, schedule.updates, shown=group.is_rank_zero) as report:
            outcome = loop.train(
                objective,
                batches,
                partial(run.validate, model, schedule),
                settings=settings,
                schedule=schedule,
                seed=job.seed,
                dtype=dtype,
                checkpoints=checkpoints,
                on_update=lambda state: report(state.updates),
            )
    if not group.is_rank_zero:
        return
    if all(row.get("copy_rate", 0) > MOST_COPIED for row in outcome.curve):
        raise UserError(
            f"{job.out.name}: every iteration copies its input. Are the two languages the same?"
        )
    chosen = loop.chosen_updates(outcome, settings)
    log.info(f"the model is from update {', '.join(map(str, chosen))}")
    record = {"device": device.type, "precision": str(dtype), "processes": group.size}
    run.save(job.model, model, outcome.curve, schedule, record | {"chosen_updates": chosen})
    checkpoints.finish(resume_key if keeps_state else None, outcome.updates)


def open_pairs(split: PreparedSplit) -> Pairs:
    """Everything stays memory-mapped."""
    images = split.images.open() if split.images else None
    return Pairs(Sequences.open(split.source), Sequences.open(split.target), images)


class TrainingRun:
    """What a training job needs, whichever engine runs it."""

    def __init__(self, job: Train) -> None:
        self.job = job
        self.base = Manifest.load(job.start_from) if job.start_from else None
        self.pairs = open_pairs(job.parallel.train) if job.parallel else None
        self.dev = open_pairs(job.parallel.dev) if job.parallel else None
        self.texts = (
            [Sequences.open(x.train) for x in job.monolingual.texts] if job.monolingual else []
        )
        self.tokenisers = [Tokeniser(job.languages[i], job.tokenising[i].load()) for i in (0, 1)]
        loaded = {folder: load_vocabulary(folder) for folder in set(job.vocabularies)}
        source, target = (loaded[folder] for folder in job.vocabularies)
        self.by_language = dict(zip(job.languages, (source, target), strict=True))
        longest = min(
            longest_source(x.lengths()) for x in ([self.pairs.source] if self.pairs else self.texts)
        )
        longest = max(longest, self.base.longest_source if self.base else 0)
        self.vocabularies = Vocabularies(source, target, longest)
        # A model that is fine-tuned may have a vocabulary without them.
        self.teaches_placeholders = bool(job.settings.placeholders and target.has_placeholders)

    def tasks(self, model: Seq2Seq, group: ProcessGroup) -> tuple[list[Task], Training]:
        """The tasks that its data allows, and the settings with the length that those imply."""
        job, settings = self.job, self.job.settings
        tasks: list[Task] = []
        if self.pairs:
            order = BatchOrder(self.pairs, settings.batch_tokens, settings.accumulate, job.seed)
            tasks.append(Parallel(order, self.pairs, self._augmentations(self.pairs)))
        if not (data := job.monolingual):
            return tasks, settings
        orders = [
            BatchOrder(Pairs(x, x), settings.batch_tokens // 2, settings.accumulate, job.seed + i)
            for i, x in enumerate(self.texts)
        ]
        updates = settings.updates(max(order.updates_per_epoch for order in orders))
        iteration = -(-updates // data.settings.iterations)
        for side, (order, text) in enumerate(zip(orders, self.texts, strict=True)):
            translate = partial(translate_greedily, model, settings.precision, side)
            shared, teacher = (order, text, side, data.settings, iteration), data.teacher[side]
            tasks.append(Denoising(*shared))
            tasks.append(BackTranslation(*shared, Sequences.open(teacher), translate, group))
        return tasks, replace(
            settings,
            max_epochs=None,
            max_updates=iteration * data.settings.iterations,
            validate_every=iteration,
            patience=None,
            learning_rate=settings.learning_rate or UNSUPERVISED_RATE,
            optimiser=settings.optimiser or "adam",
        )

    def first_model(self) -> Seq2Seq:
        job, images = self.job, self.pairs and self.pairs.images
        torch.manual_seed(job.seed)
        width = images.features.shape[1] if images else None
        if self.dev and self.dev.images and self.dev.images.features.shape[1] != width:
            raise UserError(f"dev's image features are not {width} wide, as train's are")
        source, target = map(len, self.vocabularies[:2])
        architecture = Architecture.of(job.shape, target, width, job.fusion or Fusion())
        weights: dict[str, torch.Tensor] = {}
        if job.start_from:
            architecture, weights = self._inherit(job.start_from, architecture)
        elif job.monolingual:
            kind = job.monolingual.settings.model
            architecture = replace(architecture, kind=kind, source_vocabulary=source)
        model = contents.new_model(architecture)
        if images and model.fusion:
            ids = np.unique(images.ids[:: max(1, len(images.ids) // FEATURE_SAMPLE)])
            if (ids >= 0).any():
                model.fusion.standardise(torch.from_numpy(images.features[ids[ids >= 0]]).float())
        if job.monolingual and job.monolingual.settings.start_from_vectors:
            _embed_word_vectors(model, job.monolingual.lexicon)
        model.load_state_dict(model.state_dict() | weights)
        return model

    def validate(self, model: Seq2Seq, schedule: Schedule, state: Progress) -> dict[str, float]:
        """On the dev pairs. With none it is by round trips, and each iteration's model is kept."""
        job, target = self.job, self.vocabularies.target
        if not self.dev:
            folder = job.out / f"iteration{len(state.curve) + 1}"
            return criterion(self.save(folder, model, state.curve, schedule, {}))
        model = for_inference(copy.deepcopy(model), job.settings.precision)
        decoding = Decoding(beam=job.settings.validation_beam, safeguards=False)
        members, request = (
            [Member(model, self.dev.images)],
            Request(decoding, writes_unknown=target.is_closed),
        )
        found = translate_sentences(members, self.vocabularies, self.dev.source.tolist(), request)
        references = list(map(target.decode, self.dev.target.tolist()))
        bleu = multi_bleu([best.text for (best,) in found], references, language=job.languages[1])
        return {"dev_loss": mean_loss(model, self.dev, job.settings.batch_tokens), "dev_bleu": bleu}

    def save(
        self,
        out: Path,
        model: Seq2Seq,
        curve: Sequence[dict[str, float]],
        schedule: Schedule,
        record: dict[str, Any],
    ) -> list[dict[str, Any]]:
        """Write a model folder, and return the round trips that are stored in it, if any."""
        job, images = self.job, self.job.parallel and self.job.parallel.train.images
        trips = self._round_trips(model, job.monolingual) if job.monolingual else []
        with replacing(out) as folder:
            if job.table and images:
                shutil.copytree(job.table, folder, ignore=shutil.ignore_patterns(".*", RECORD))
                shutil.copyfile(images.features, folder / FEATURES)
            contents.write_curve(folder, curve)
            for language, profile in self._profiles.items():
                contents.save_profile(folder, language, profile)
            if trips:
                write_json(folder / ROUND_TRIP, dict(zip(job.languages, trips, strict=True)))
            if job.resnet:
                shutil.copyfile(job.resnet, folder / RESNET)
            contents.save_model(
                folder, self._manifest(model, schedule, record), model, self.by_language
            )
        return trips

    def _manifest(self, model: Seq2Seq, schedule: Schedule, record: dict[str, Any]) -> Manifest:
        job, base = self.job, self.base
        origin = base.training.get("origin", "") if base else f"seed {job.seed}"  # of the weights
        record = record | {"job": job.out.name, "seed": job.seed, "origin": origin}
        record |= {"optimiser": schedule.optimiser, "learning_rate": schedule.peak}
        record |= {"settings": asdict(job.settings), **environment()}
        record |= {"unsupervised": asdict(job.monolingual.settings)} if job.monolingual else {}
        tokenising = [tokeniser.settings for tokeniser in self.tokenisers]
        return replace(
            contents.new_manifest(model, self.by_language, tokenising, record),
            directions=[job.languages, job.languages[::-1]] if job.monolingual else [job.languages],
            image_source=job.image_source,
            retrieval=job.retrieval,
            longest_source=self.vocabularies.longest_source,
            placeholders=self.teaches_placeholders or bool(base and base.placeholders),
            profiles=list(self._profiles),
        )

    def _augmentations(self, pairs: Pairs) -> list[Augmentation]:
        augmentations: list[Augmentation] = []
        settings, joint = self.job.settings, self.vocabularies.target
        if self.teaches_placeholders:
            source, target = map(Side, self.vocabularies[:2], self.job.languages)
            texts = pairs.source, pairs.target
            augmentations.append(
                PlaceholderNoise.learn(source, target, texts, settings.placeholders)
            )
        if settings.bpe_dropout:
            assert isinstance(joint, BpeVocabulary)
            augmentations.append(
                BpeDropout(np.array(joint.halves(), np.int32), settings.bpe_dropout)
            )
        return augmentations

    def _round_trips(self, model: Seq2Seq, data: MonolingualData) -> list[dict[str, Any]]:
        translate = partial(translate_greedily, model, self.job.settings.precision)
        held_out = (Sequences.open(text.dev) for text in data.texts)
        return [round_trip(translate, i, x, self.vocabularies[:2]) for i, x in enumerate(held_out)]

    @cached_property
    def _profiles(self) -> dict[str, SourceProfile]:
        """For each language that the model reads."""
        job, source = self.job, self.job.languages[0]
        if job.monolingual:
            lines = [
                list(islice(read_lines(x.tokens), PROFILE_SAMPLE)) for x in job.monolingual.texts
            ]
            return {
                code: SourceProfile.learn(self.tokenisers[i], lines[i], lines[1 - i], paired=False)
                for i, code in enumerate(job.languages)
            }
        assert self.pairs
        sides = zip(self.vocabularies[:2], (self.pairs.source, self.pairs.target), strict=True)
        sources, targets = (
            list(map(v.decode, x.sample(PROFILE_SAMPLE).tolist())) for v, x in sides
        )
        profile = SourceProfile.learn(self.tokenisers[0], sources, targets, paired=True)
        if job.start_from and self.base:
            earlier = contents.load_profile(
                job.start_from, self.base, source, self.by_language[source]
            )
            profile = profile.after(earlier)
        return {source: profile}

    def _inherit(self, folder: Path, wanted: Architecture) -> tuple[Architecture, dict[str, Any]]:
        """The stored shape and weights, with this job's images and dropout."""
        assert self.base
        model, stored = (
            contents.load_model(folder, self.base, torch.device("cpu")),
            self.base.architecture,
        )
        if self.job.languages != self.base.directions[0]:
            model, (source, target) = model.reversed_direction(), map(len, self.vocabularies[:2])
            stored = replace(stored, source_vocabulary=source, vocabulary=target)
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


@torch.no_grad()
def _embed_word_vectors(model: Seq2Seq, lexicon: Path) -> None:
    vectors = [torch.from_numpy(np.load(lexicon)[f"vectors{side}"]) for side in (0, 1)]
    width = model.architecture.width
    # Their main axes are rotated at random, so that no unit of the model starts out empty.
    axes = torch.linalg.svd(torch.cat(vectors), full_matrices=False).Vh[:width]
    rotation = torch.nn.init.orthogonal_(torch.empty(len(axes), width))
    assert model.source_embedding is not None
    for embedding, x in zip((model.source_embedding, model.embedding), vectors, strict=True):
        embedding.weight[x.any(1)] = x[x.any(1)] @ axes.T @ rotation
