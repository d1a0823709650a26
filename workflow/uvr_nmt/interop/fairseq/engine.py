"""Running real fairseq, in its own Python, with our plugin."""

import json
import logging
import math
import os
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.search import Hypothesis
from uvr_nmt.decoding.translate import Request
from uvr_nmt.errors import UserError
from uvr_nmt.interop.fairseq.export import write_checkpoint
from uvr_nmt.settings import Training
from uvr_nmt.text.sequences import Sequences, write_sequences
from uvr_nmt.text.vocabulary import Vocabulary
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.util import gpus
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.reading import read_json

PLUGIN = Path(__file__).with_name("uvr_plugin")

log = logging.getLogger(__name__)


def run(python: Path, *arguments: object, **environment: str) -> Iterator[str]:
    """Run fairseq's Python, and yield the lines that it prints."""
    environment = {**os.environ, "PYTHONPATH": str(PLUGIN.parent), **environment}
    last: deque[str] = deque(maxlen=12)
    with subprocess.Popen(
        [python, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            last.append(line)
            yield line
    if process.returncode:
        raise UserError(f"fairseq failed, under {python}:\n{''.join(last)}")


def check_gpu(python: Path, device: str) -> None:
    """If its torch cannot use the GPU, fairseq would take the CPU without a word."""
    if device == "cpu":
        return
    script = "import torch; print(torch.__version__, torch.version.cuda or '-'); "
    script += "torch.ones(1).cuda().add(1).item()"
    reply = subprocess.run([python, "-c", script], capture_output=True, text=True)
    if reply.returncode and reply.stdout and (present := gpus.present()):
        version, cuda = reply.stdout.split()[-2:]
        raise UserError(
            f"fairseq's {python}: {gpus.why_unusable(present[0], version, cuda.strip('-'))}\n"
            "conda chooses the CPU build where it sees no driver, as on a login node. To avoid "
            "that, delete the environment and run again with CONDA_OVERRIDE_CUDA=12.6."
        )


def flags(options: Mapping[str, Any]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}"
        for name, value in options.items()
        if value is not False and value is not None
    ]


def recipe(settings: Training, schedule: Schedule) -> dict[str, Any]:
    """fairseq-train's options for our loss, batches and schedule."""
    linear = schedule.decay == "linear"
    return {
        "criterion": "label_smoothed_cross_entropy",
        "label_smoothing": settings.label_smoothing,
        "weight_decay": settings.weight_decay,
        "lr": schedule.peak,
        "lr_scheduler": "polynomial_decay" if linear else "inverse_sqrt",
        "warmup_updates": schedule.warmup,
        "total_num_update": max(schedule.updates, schedule.warmup) + 1 if linear else None,
        "max_update": schedule.updates,
        "max_tokens": settings.batch_tokens,
        "update_freq": settings.accumulate,
        "num_workers": 0,
        "log_format": "json",
    }


def curve_row(line: str, updates_per_epoch: int) -> dict[str, float] | None:
    """A validation in fairseq's log, which counts in bits."""
    if "| valid | {" not in line:
        return None
    logged = json.loads(line[line.index("{") :])
    update = int(logged["valid_num_updates"])
    return {
        "update": update,
        "epoch": update / updates_per_epoch,
        "dev_loss": float(logged["valid_nll_loss"]) * math.log(2),
        "dev_bleu": float(logged["valid_bleu"]),
    }


def search(
    python: Path,
    device: str,
    vocabularies: Mapping[str, Vocabulary],
    members: Sequence[Member],
    sources: Sequences,
    request: Request,
) -> list[list[Hypothesis]]:
    """As `translate_ids`, for one model in fp32."""
    (member,) = members
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_checkpoint(folder, member.model, vocabularies, plugin=True)
        write_sequences(folder / "source.npy", [sources])
        names = ["source"]
        if member.images:
            used, ids = np.unique(np.maximum(member.images.ids, 0), return_inverse=True)
            np.save(folder / "images.npy", np.where(member.images.ids < 0, -1, ids))
            np.save(folder / "features.npy", member.images.features[used])
            names += ["images", "features"]
        write_json(folder / "test.json", {name: str(folder / f"{name}.npy") for name in names})
        limits = request.max_lengths(sources).tolist()
        how = {"device": device, "writes_unknown": request.writes_unknown, "max_lengths": limits}
        how["length_penalty"] = request.length_penalty
        write_json(folder / "request.json", asdict(request.settings) | how)
        deque(run(python, "-m", "uvr_plugin.decode", folder), maxlen=0)
        return [[Hypothesis(*h) for h in found] for found in read_json(folder / "results.json")]
