"""`engine: fairseq`: its environment, and training and translating in it."""

import json
import logging
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import torch

from uvr_nmt.atomic import write_json, write_lines
from uvr_nmt.errors import UserError
from uvr_nmt.fairseq import engine
from uvr_nmt.fairseq.checkpoint import read_checkpoint
from uvr_nmt.fairseq.export import CHECKPOINT, write_checkpoint
from uvr_nmt.fairseq.weights import arguments, from_fairseq
from uvr_nmt.reading import read_lines
from uvr_nmt.settings import Decoding
from uvr_nmt.stages.supervised import Prepared, SupervisedJob
from uvr_nmt.stages.translation import OwnPhotos, write_translation
from uvr_nmt.training.batches import ShuffledBatches
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.translation.translator import Translator

log = logging.getLogger(__name__)


def fairseq_env(out: Path, file: Path) -> None:
    """An environment cannot be moved into place, so the file `ready` says that it is whole."""
    tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not tool:
        raise UserError(
            f"engine: fairseq installs {file} with micromamba, mamba or conda, and none is on the "
            "PATH. Install one, or name a Python that has fairseq in `fairseq_python`."
        )
    prefix = (out / "env").absolute()
    shutil.rmtree(prefix, ignore_errors=True)
    log.info(f"installing {file.name} in {prefix}")
    command = [tool, "env", "create", "--yes", "--quiet", f"--prefix={prefix}", f"--file={file}"]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise UserError(f"{file}: could not be installed:\n{done.stderr[-2000:]}")
    write_lines(out / "ready", [])


def train_fairseq(out: Path, job: SupervisedJob, python: Path, device: str) -> None:
    """From the same first weights as our own engine. fairseq resumes from its last validation."""
    if device != "cpu":
        engine.check_gpu(python)
    settings, model, folder = job.settings, job.first_model(), out / "resume"
    size = settings.batch_tokens, settings.accumulate
    per_epoch = ShuffledBatches(job.train.open(), *size, 0, torch.device("cpu")).updates_per_epoch
    schedule = Schedule.of(settings, job.shape, per_epoch)
    folder.mkdir(parents=True, exist_ok=True)
    codecs = dict(zip(job.languages, job.vocabularies[:2], strict=True))
    write_checkpoint(folder, model, codecs, plugin=True)
    write_json(folder / "train.json", _files(job.train))
    write_json(folder / "valid.json", _files(job.dev))
    options = arguments(model.architecture, plugin=True) | engine.recipe(settings, schedule)
    options |= {
        "user_dir": engine.PLUGIN,
        "source_lang": job.languages[0],
        "target_lang": job.languages[1],
        "optimizer": "uvr_adam",
        "seed": job.seed,
        "cpu": device == "cpu",
        "amp": device != "cpu" and settings.precision == "auto",
        "distributed_world_size": 1,
        "required_batch_size_multiple": 1,
        "max_tokens_valid": max(settings.batch_tokens, int(_longest(job.dev))),
        "finetune_from_model": folder / CHECKPOINT,
        "save_dir": folder,
        "save_interval_updates": settings.validate_every or per_epoch,
        "keep_interval_updates": 1,
        "no_epoch_checkpoints": True,
        "save_interval": 10**9,
        "validate_interval": 10**9,
        "patience": settings.patience,
        "eval_bleu": True,
        "eval_tokenized_bleu": True,
        "eval_bleu_remove_bpe": "@@ ",
        "eval_bleu_args": json.dumps(
            {"beam": settings.validation_beam, "max_len_a": 2, "max_len_b": 10}
        ),
        "best_checkpoint_metric": "bleu",
        "maximize_best_checkpoint_metric": True,
    }
    log.info(f"{out.name}: {schedule.updates:,} updates in fairseq, on {device}")
    command = ("-m", "fairseq_cli.train", folder, *engine.flags(options))
    # It unpickles only what it has itself written in this folder.
    own = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "CUDA_VISIBLE_DEVICES": _visible(device)}
    for line in engine.run(python, *command, **own):
        if row := engine.curve_row(line, per_epoch):
            log.info(f"update {row['update']:,}: dev_bleu {row['dev_bleu']:.2f}")
            with (folder / "curve.jsonl").open("a") as file:
                file.write(json.dumps(row) + "\n")

    _, weights = read_checkpoint(folder / "checkpoint_best.pt")
    model.load_state_dict(from_fairseq(weights, model.state_dict()))
    rows = {row["update"]: row for row in map(json.loads, read_lines(folder / "curve.jsonl"))}
    job.pack(
        out, model, list(rows.values()), schedule, engine="fairseq", device=device.partition(":")[0]
    )
    shutil.rmtree(folder)


def translate_fairseq(
    out: Path,
    model: Path,
    sources: Path,
    to: str,
    own_images: OwnPhotos | None,
    wrong_images: bool,
    settings: Decoding,
    python: Path,
    device: str,
) -> None:
    if device != "cpu":
        engine.check_gpu(python)
    translator = Translator.load(model, "cpu", "fp32", to)
    translator.engine = partial(engine.search, python, device, translator.models[0].codecs)
    write_translation(out, translator, sources, own_images, wrong_images, settings)


def _files(split: Prepared) -> dict[str, str]:
    files = {side: split.ids / f"{side}.npy" for side in ("source", "target")}
    images = {"images": split.images, "features": split.features}
    return {name: str(path) for name, path in (files | images).items() if path}


def _longest(split: Prepared) -> int:
    pairs = split.open()
    return max(pairs.source.lengths().max(), pairs.target.lengths().max())


def _visible(device: str) -> str:
    """CUDA_VISIBLE_DEVICES for just that device."""
    if device == "cpu":
        return ""
    index, visible = int(device.partition(":")[2]), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[index] if visible else str(index)
