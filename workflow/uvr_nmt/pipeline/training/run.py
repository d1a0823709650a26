"""One training run: its schedule, its validations, and the model folder that it ends in."""

import copy
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request, translate_sentences
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.round_trip import MOST_COPIED, criterion, round_trip
from uvr_nmt.evaluation.scores import chrf, multi_bleu
from uvr_nmt.model_folder import contents
from uvr_nmt.model_folder.manifest import FEATURES, RESNET, ROUND_TRIP, Manifest
from uvr_nmt.models.inference import for_inference
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.pipeline.stage import RECORD
from uvr_nmt.pipeline.stages.training import Train
from uvr_nmt.pipeline.training.data import TrainingData
from uvr_nmt.pipeline.training.first_model import first_model
from uvr_nmt.pipeline.training.tasks import Tasks
from uvr_nmt.settings import Decoding
from uvr_nmt.text.joiner import bare_tokens
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.training import loop
from uvr_nmt.training.batches import Pairs
from uvr_nmt.training.checkpoints import Checkpoints, Progress
from uvr_nmt.training.objective import mean_loss, translation_objective
from uvr_nmt.training.process_group import ProcessGroup, join_group
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.training.step import compile_layers, worth_compiling
from uvr_nmt.training.tasks import TaskBatches
from uvr_nmt.util.atomic import replacing, write_json
from uvr_nmt.util.devices import pick_dtype
from uvr_nmt.util.progress import progress
from uvr_nmt.util.provenance import environment

log = logging.getLogger(__name__)


def train(job: Train) -> None:
    device, data = torch.device(job.device), TrainingData(job)
    model, dtype = first_model(data).to(device), pick_dtype(job.settings.precision, device)
    checkpoints = Checkpoints(job.out / "resume")
    with join_group(device) as group:
        tasks, settings = Tasks(data, model, group).build()
        # Back-translation needs the model as it is, so it cannot be prepared an update ahead.
        batches = TaskBatches(tasks, device, group, device.type == "cuda" and not job.texts)
        schedule = Schedule.of(settings, data.shape, batches.updates_per_epoch, job.is_fine_tuning)
        run = TrainingRun(data, model, schedule)
        # Linear decay depends on where it ends, so no other length of run can use its state.
        keeps_state = job.resume_key and schedule.decay == "inverse_sqrt"
        resume_key = f"{job.resume_key}-{schedule.warmup}-{schedule.optimiser}"
        if keeps_state:
            group.on_rank_zero(partial(checkpoints.take_over_shorter, resume_key, schedule.updates))
        log.info(
            f"{job.out.name}: {model.count_parameters():,} parameters, {schedule.updates:,} "
            f"updates of {schedule.optimiser}, in {dtype} on {device}, in {group.size} process(es)"
        )
        log.info(
            f"batch_tokens {settings.batch_tokens}, dropout {model.architecture.dropout}, "
            f"bpe_dropout {settings.bpe_dropout}, concatenate {settings.concatenate}"
        )
        adversarial = job.unsupervised.adversarial if job.unsupervised else 0
        settings = replace(settings, optimiser=schedule.optimiser)
        objective = translation_objective(model, settings, schedule.peak, adversarial)
        if worth_compiling(model, schedule.updates * settings.accumulate // group.size):
            compile_layers(model)
            objective = replace(objective, compiled=True)
        with progress(job.out.name, schedule.updates, shown=group.is_rank_zero) as report:
            outcome = loop.train(
                objective,
                batches,
                run.validate,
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
    run.save(job.model, outcome.curve, record | {"chosen_updates": chosen})
    checkpoints.finish(resume_key if keeps_state else None, outcome.updates)


@dataclass(frozen=True)
class TrainingRun:
    """It serves both engines."""

    data: TrainingData
    model: Seq2Seq
    schedule: Schedule

    def validate(self, state: Progress) -> dict[str, float]:
        """On the dev pairs, as the mean over the model's directions, or else by round trips."""
        data, job = self.data, self.data.job
        if job.unsupervised:  # each iteration's model is kept, for `score_steps`
            return criterion(
                self.save(job.out / f"iteration{len(state.curve) + 1}", state.curve, {})
            )
        if not data.dev:
            return criterion(self._round_trips())
        model = for_inference(copy.deepcopy(self.model), data.settings.precision)
        each = [self._on_dev(model, data.dev, side) for side in data.source_sides]
        return {name: fmean(scores[name] for scores in each) for name in each[0]}

    def save(
        self, out: Path, curve: Sequence[dict[str, float]], record: dict[str, Any]
    ) -> dict[str, dict[str, Any]]:
        """Write a model folder, and return the round trips that are stored in it, if any."""
        data, job = self.data, self.data.job
        trips = {} if data.dev else self._round_trips()
        with replacing(out) as folder:
            if job.table and job.features:
                shutil.copytree(job.table, folder, ignore=shutil.ignore_patterns(".*", RECORD))
                shutil.copyfile(job.features, folder / FEATURES)
            contents.write_curve(folder, curve)
            for language, profile in data.profiles.items():
                contents.save_profile(folder, language, profile)
            if trips:
                write_json(folder / ROUND_TRIP, trips)
            if job.resnet:
                shutil.copyfile(job.resnet, folder / RESNET)
            contents.save_model(folder, self._manifest(record), self.model, data.by_language)
        return trips

    def _on_dev(self, model: Seq2Seq, dev: Pairs, side: int) -> dict[str, float]:
        data, settings = self.data, self.data.settings
        dev = replace(dev.from_side(side), start_token=data.start_token(1 - side))
        vocabularies, target = data.for_search(side), data.tokenisers[1 - side]
        # Loops are most of the noise in an early model's score, but the papers let them stand.
        decoding = Decoding(beam=settings.validation_beam, safeguards=settings.choose_by != "bleu")
        request = Request(decoding, dev.start_token, vocabularies.target.is_closed)
        found = translate_sentences(
            [Member(model, dev.images)], vocabularies, dev.source.tolist(), request
        )
        tokens = (
            [best.text for (best,) in found],
            [*map(vocabularies.target.decode, dev.target.tolist())],
        )
        return {
            "dev_loss": mean_loss(model, dev, data.batch_tokens),
            "dev_bleu": multi_bleu(*tokens, language=target.language),
            "dev_chrf": chrf(*([*map(bare_tokens, lines)] for lines in tokens)),
        }

    def _round_trips(self) -> dict[str, dict[str, Any]]:
        """By the language that each starts from."""
        data, translate = self.data, Tasks(self.data, self.model, ProcessGroup()).translate
        return {
            data.job.languages[text.side]: round_trip(
                translate, text.side, Sequences.open(text.dev), data.vocabularies
            )
            for text in data.job.texts
        }

    def _manifest(self, record: dict[str, Any]) -> Manifest:
        data, job, base = self.data, self.data.job, self.data.base
        origin = base.training.get("origin", "") if base else f"seed {job.seed}"  # of the weights
        record = record | {"job": job.out.name, "seed": job.seed, "origin": origin}
        record |= {"optimiser": self.schedule.optimiser, "learning_rate": self.schedule.peak}
        record |= {"settings": asdict(data.settings), **environment()}
        sections = {"unsupervised": job.unsupervised, "semi_supervised": job.semi_supervised}
        record |= {name: asdict(section) for name, section in sections.items() if section}
        tokenising = [tokeniser.settings for tokeniser in data.tokenisers]
        return replace(
            contents.new_manifest(self.model, data.by_language, tokenising, record),
            directions=job.directions,
            image_source=job.image_source,
            retrieval=job.retrieval,
            longest_source=data.longest,
            placeholders=data.teaches_placeholders or bool(base and base.placeholders),
            profiles=list(data.profiles),
        )
