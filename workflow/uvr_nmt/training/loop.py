"""The training loop: updates, validation, early stopping and resume."""

import logging
import time
from collections.abc import Callable

import torch

from uvr_nmt.errors import UserError
from uvr_nmt.settings import Training
from uvr_nmt.training.checkpoints import Checkpoints, Progress, Stateful
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.training.step import Objective, Step
from uvr_nmt.training.tasks import TaskBatches

SAVE_EVERY_SECONDS = 300

log = logging.getLogger(__name__)


def train(
    objective: Objective,
    batches: TaskBatches,
    validate: Callable[[Progress], dict[str, float]],
    *,
    settings: Training,
    schedule: Schedule,
    seed: int,
    dtype: torch.dtype,
    checkpoints: Checkpoints,
    on_update: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Train from the last checkpoint on, and leave the chosen weights in rank zero's model.

    `validate` gives the score that chooses the weights, and maybe `dev_loss`, to break ties.
    """
    model, group = objective.model, batches.group
    step = Step(objective, dtype, group)
    parts: dict[str, Stateful] = {"model": model, "step": step}
    parts |= {f"optimiser{i}": optimiser for i, optimiser in enumerate(objective.optimisers)}
    parts |= {f"task{i}": x for i, x in enumerate(batches.tasks) if isinstance(x, Stateful)}
    progress = checkpoints.resume(parts)
    if progress.updates:
        log.info(f"resuming after update {progress.updates:,}")
    interval = schedule.validate_every
    saved = time.monotonic()

    def save_and_validate() -> dict[str, float]:
        model.eval()
        checkpoints.save_weights(progress.updates, model)
        return validate(progress)

    def record() -> None:
        rate = schedule.rate(progress.updates)
        _record(progress, batches.updates_per_epoch, rate, group.on_rank_zero(save_and_validate))

    while progress.updates < schedule.updates and not _stalled(progress, settings, schedule):
        began = time.monotonic()
        update = batches.update(progress.updates)
        progress.updates += 1
        factor = schedule.rate(progress.updates) / schedule.peak
        progress.add(step(update, factor, seed=(seed, progress.updates)), update.tokens)

        validating = progress.updates % interval == 0
        saving = validating or progress.updates == schedule.updates
        saving |= time.monotonic() - saved > SAVE_EVERY_SECONDS
        if saving or step.device.type == "cpu":  # on a GPU, reading a value makes the host wait
            _check_finite(
                [*progress.losses.values(), *(model.parameters() if saving else ())], progress
            )
        progress.seconds += time.monotonic() - began
        if validating:
            record()
        if saving and group.is_rank_zero:
            checkpoints.save(progress, parts)
            # Older weights are deleted only after the save, since a resumed run would need them.
            checkpoints.keep_weights(chosen_updates(progress, settings))
        if saving:
            saved = time.monotonic()
        on_update(progress)

    if progress.updates < schedule.updates:
        log.info(f"stopping early: no better dev score in {schedule.patience} validations")
    elif progress.updates % interval:
        record()  # after the last save, because a longer run that goes on from it has no such row
    if group.is_rank_zero:
        model.load_state_dict(checkpoints.average(chosen_updates(progress, settings)))
    model.eval()
    return progress


def chosen_updates(progress: Progress, settings: Training) -> list[int]:
    """The validated updates whose weights would be averaged if training ended now."""
    if not progress.curve:
        return []
    if settings.average_last:
        return [int(row["update"]) for row in progress.curve[-settings.average_last :]]
    return [int(progress.curve[_best(progress, settings)]["update"])]


def _best(progress: Progress, settings: Training) -> int:
    score = "dev_bleu" if settings.choose_by == "bleu" else "dev_chrf"
    ranks = [(row[score], -row.get("dev_loss", 0)) for row in progress.curve]
    return ranks.index(max(ranks))


def _stalled(progress: Progress, settings: Training, schedule: Schedule) -> bool:
    if not (schedule.patience and progress.curve):
        return False
    return len(progress.curve) - 1 - _best(progress, settings) >= schedule.patience


def _check_finite(tensors: list[torch.Tensor], progress: Progress) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise UserError(
            f"training diverged: the loss is not finite by update {progress.updates:,}. "
            "Lower training.learning_rate, or raise training.warmup."
        )


def _record(progress: Progress, updates_per_epoch: int, rate: float, dev: dict[str, float]) -> None:
    losses = {name: total.item() / progress.tokens for name, total in progress.losses.items()}
    epoch = progress.updates / updates_per_epoch
    where = {"update": progress.updates, "epoch": epoch, "seconds": progress.seconds}
    progress.curve.append(where | {"tokens": progress.tokens, "learning_rate": rate} | losses | dev)
    progress.losses, progress.tokens = {}, 0
    figures = ", ".join(f"{name} {value:.3f}" for name, value in (losses | dev).items())
    log.info(f"epoch {epoch:.4g}, update {progress.updates:,}, {progress.seconds:.0f} s: {figures}")
