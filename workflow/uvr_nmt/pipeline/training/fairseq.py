"""The `train` stage with `engine: fairseq`."""

import json
import logging
import os
import shutil

from uvr_nmt.interop.fairseq import engine
from uvr_nmt.interop.fairseq.checkpoint import read_checkpoint
from uvr_nmt.interop.fairseq.export import CHECKPOINT, write_checkpoint
from uvr_nmt.interop.fairseq.weights import arguments, from_fairseq
from uvr_nmt.pipeline.stages.training import FairseqTrain, PreparedSplit
from uvr_nmt.pipeline.training.data import TrainingData
from uvr_nmt.pipeline.training.first_model import first_model
from uvr_nmt.pipeline.training.run import TrainingRun
from uvr_nmt.training.batches import BatchOrder
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.reading import read_lines

log = logging.getLogger(__name__)


def train(job: FairseqTrain) -> None:
    """From the same first weights as our own engine. fairseq resumes from its last validation."""
    engine.check_gpu(job.python, job.device)
    data, device, folder = TrainingData(job), job.device, job.out / "resume"
    assert job.pairs and job.dev and data.pairs and data.dev  # noqa: PT018
    model, settings = first_model(data), data.settings
    per_epoch = BatchOrder(data.pairs, data.batch_tokens, settings.accumulate, 0).updates_per_epoch
    schedule = Schedule.of(settings, data.shape, per_epoch)
    longest_dev = int(max(data.dev.source.lengths().max(), data.dev.target.lengths().max()))
    folder.mkdir(parents=True, exist_ok=True)
    write_checkpoint(folder, model, data.by_language, plugin=True)
    write_json(folder / "train.json", _files(job.pairs))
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
        "max_tokens_valid": max(data.batch_tokens, longest_dev),
        "finetune_from_model": folder / CHECKPOINT,
        "save_dir": folder,
        "save_interval_updates": schedule.validate_every,
        "keep_interval_updates": 1,
        "no_epoch_checkpoints": True,
        "save_interval": 10**9,
        "validate_interval": 10**9,
        "patience": schedule.patience,
        "eval_bleu": True,
        "eval_tokenized_bleu": True,
        "eval_bleu_remove_bpe": "@@ ",
        "eval_bleu_args": json.dumps(
            {"beam": settings.validation_beam, "max_len_a": 2, "max_len_b": 10}
        ),
        "best_checkpoint_metric": "bleu",
        "maximize_best_checkpoint_metric": True,
    }
    log.info(f"{job.out.name}: {schedule.updates:,} updates in fairseq, on {device}")
    command = ("-m", "fairseq_cli.train", folder, *engine.flags(options))
    # It unpickles only what it has itself written in this folder.
    own = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "CUDA_VISIBLE_DEVICES": _visible(device)}
    for line in engine.run(job.python, *command, **own):
        if row := engine.curve_row(line, per_epoch):
            log.info(f"update {row['update']:,}: dev_bleu {row['dev_bleu']:.2f}")
            with (folder / "curve.jsonl").open("a") as file:
                file.write(json.dumps(row) + "\n")

    _, weights = read_checkpoint(folder / "checkpoint_best.pt")
    model.load_state_dict(from_fairseq(weights, model.state_dict()))
    rows = {row["update"]: row for row in map(json.loads, read_lines(folder / "curve.jsonl"))}
    record = {"engine": "fairseq", "device": device.partition(":")[0]}
    TrainingRun(data, model, schedule).save(job.model, list(rows.values()), record)
    shutil.rmtree(folder)


def _files(split: PreparedSplit) -> dict[str, str]:
    files = {"source": split.source, "target": split.target}
    files |= {"images": split.images.ids, "features": split.images.features} if split.images else {}
    return {name: str(path) for name, path in files.items()}


def _visible(device: str) -> str:
    """CUDA_VISIBLE_DEVICES for just that device."""
    if device == "cpu":
        return ""
    index, visible = int(device.partition(":")[2]), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[index] if visible else str(index)
