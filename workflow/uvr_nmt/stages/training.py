"""Training one supervised model with our own loop."""

import copy
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from uvr_nmt.atomic import replacing
from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Request
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.hardware import pick_device, pick_dtype, tune_memory
from uvr_nmt.models.compiling import compile_layers, worth_compiling
from uvr_nmt.models.inference import for_inference
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.progress import progress
from uvr_nmt.sentences import translate_sentences
from uvr_nmt.settings import Decoding
from uvr_nmt.stages.supervised import SupervisedJob
from uvr_nmt.text.placeholders import PlaceholderNoise, Side
from uvr_nmt.text.subwords import Subwords
from uvr_nmt.training import loop
from uvr_nmt.training.batches import Augmentation, Prefetching, ShuffledBatches
from uvr_nmt.training.bpe_dropout import BpeDropout
from uvr_nmt.training.checkpoints import Checkpoints
from uvr_nmt.training.objective import mean_loss, supervised
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.training.team import join_team

log = logging.getLogger(__name__)


def train(out: Path, job: SupervisedJob, lineage: str, device: str) -> None:
    """`lineage` is the same for jobs that differ only in their limits on epochs and updates."""
    tune_memory()
    where, settings, pairs = pick_device(device), job.settings, job.train.open()
    dtype = pick_dtype(settings.precision, where)
    model = job.first_model().to(where)
    # Snakemake deletes a job's declared outputs when it starts or fails, so this is not one.
    checkpoints = Checkpoints(out / "resume")

    with join_team(where) as team:
        size = settings.batch_tokens, settings.accumulate
        batches = ShuffledBatches(pairs, *size, job.seed, where, team, _augmentations(job))
        schedule = Schedule.of(settings, job.shape, batches.updates_per_epoch, bool(job.start_from))
        # Linear decay depends on where it ends, so no other length of run can use its state.
        course = f"state-{lineage}-{schedule.warmup}-{schedule.optimiser}"
        family = course if schedule.decay == "inverse_sqrt" else None
        if family:
            team.from_leader(lambda: _go_on_from_shorter(out, family, schedule, checkpoints))
        log.info(
            f"{out.name}: {model.count_parameters():,} parameters, {len(pairs.source):,} pairs, "
            f"{schedule.updates:,} updates of {schedule.optimiser}, in {dtype} on {where}, "
            f"in {team.size} process(es)"
        )
        objective = supervised(
            model, replace(settings, optimiser=schedule.optimiser), schedule.peak
        )
        if worth_compiling(model, schedule.updates * settings.accumulate // team.size):
            compile_layers(model)
            objective = replace(objective, compiled=True)
        with progress(out.name, schedule.updates, shown=team.is_leader) as report:
            outcome = loop.train(
                objective,
                batches if where.type == "cpu" else Prefetching(batches),
                lambda _: _validate(job, for_inference(copy.deepcopy(model), settings.precision)),
                settings=settings,
                schedule=schedule,
                seed=job.seed,
                dtype=dtype,
                checkpoints=checkpoints,
                team=team,
                on_update=lambda state: report(state.updates),
            )
    if team.is_leader:
        chosen = loop.chosen_updates(outcome, settings)
        log.info(f"the model is from update {', '.join(map(str, chosen))}")
        run = {"device": where.type, "precision": str(dtype), "processes": team.size}
        job.pack(out, model, outcome.curve, schedule, chosen_updates=chosen, **run)
        if family:
            kept = out / f"{family}-at-{outcome.updates}"
            shutil.rmtree(kept, ignore_errors=True)
            checkpoints.folder.rename(kept)
        else:
            shutil.rmtree(checkpoints.folder)


def _augmentations(job: SupervisedJob) -> list[Augmentation]:
    augmentations: list[Augmentation] = []
    if job.teaches_placeholders:
        source, target = map(Side, job.vocabularies[:2], job.languages)
        pairs, share = job.train.open(), job.settings.placeholders
        texts = pairs.source, pairs.target
        augmentations.append(PlaceholderNoise.learn(source, target, texts, share))
    if job.settings.bpe_dropout:
        joint = job.vocabularies.target
        assert isinstance(joint, Subwords)
        halves = np.array(joint.halves(), np.int32)
        augmentations.append(BpeDropout(halves, job.settings.bpe_dropout))
    return augmentations


def _go_on_from_shorter(out: Path, family: str, schedule: Schedule, own: Checkpoints) -> None:
    """Start from the last state of the longest finished run that this one would pass through."""
    states = {int(p.name.rpartition("-")[2]): p for p in out.parent.glob(f"*/{family}-at-*")}
    usable = [at for at, path in states.items() if at <= schedule.updates and path.parent != out]
    if usable and not own.folder.exists():
        log.info(f"going on from {states[max(usable)].parent.name}")
        with replacing(own.folder) as scratch:
            shutil.copytree(states[max(usable)], scratch)


def _validate(job: SupervisedJob, model: Seq2Seq) -> dict[str, float]:
    dev, target = job.dev.open(), job.vocabularies.target
    decoding = Decoding(beam=job.settings.validation_beam, safeguards=False)
    request = Request(decoding, writes_unknown=target.is_closed)
    members = [Member(model, dev.images)]
    found = translate_sentences(members, job.vocabularies, dev.source.tolist(), request)
    references = [target.decode(ids) for ids in dev.target.tolist()]
    bleu = multi_bleu([best.text for (best,) in found], references, language=job.languages[1])
    return {"dev_loss": mean_loss(model, dev, job.settings.batch_tokens), "dev_bleu": bleu}
