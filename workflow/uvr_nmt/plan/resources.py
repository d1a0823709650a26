"""What a job asks a cluster for. The rates are estimates, and retries raise them."""

import shutil
from collections.abc import Iterable
from typing import NamedTuple

from uvr_nmt.plan.jobs import File, Job, files_in
from uvr_nmt.reading import COMPRESSED
from uvr_nmt.settings import Config, shape_of
from uvr_nmt.visual.folder import list_files

ALL_CORES = 64  # Snakemake lowers it to --cores and --max-threads
CORES_PER_GPU = 4
LONGEST_MINUTES = 12 * 60  # a longer training resumes in its retries
UNSUPERVISED_PASSES = 3  # over each token: denoising, back-translating, and learning from that
FLOPS = {"cpu": 5e10, "cuda": 1e13}  # that a slow device sustains


class Rates(NamedTuple):
    """A fixed part, and a part for each MB of input."""

    mb: int = 2000
    mb_per_mb: float = 0
    minutes: int = 10
    minutes_per_mb: float = 0.005


RATES = {
    "tokenise": Rates(3000, 0.1),
    "bpe": Rates(3000, 2, 15, 0.01),
    "check": Rates(2000, 0.3),
    "topics": Rates(2000, 60, 10, 0.1),
    "lookup_table": Rates(2000, 100, 10, 0.1),
    "join_captions": Rates(2000, 20),
    "features": Rates(4000, 0, 15, 0.01),
    "train": Rates(4000, 0.5),
    "translate": Rates(4000, 4, 30, 0.1),
    "inspect": Rates(4000, 4, 15, 0.1),
    "mask": Rates(2000, 0.1, 10, 0.05),
    "word_vectors": Rates(3000, 2, 15, 2),
    "align": Rates(4000, 2, 30, 0.1),
    "lexicon": Rates(4000, 4, 15, 0.5),
    "teacher": Rates(4000, 20, 20, 3),
}


def threads(config: Config, job: Job) -> int:
    """A job on a GPU leaves cores over, so that the machine's other GPUs can work too."""
    on_gpu = config.device == "cuda" or (config.device == "auto" and shutil.which("nvidia-smi"))
    if on_gpu and "device" in job.arguments and job.stage != "features":  # which decodes photos
        return CORES_PER_GPU * job.arguments.get("processes", 1)
    return ALL_CORES


def gpus(config: Config, job: Job) -> int:
    wanted = config.device == "cuda" and "device" in job.arguments
    return job.arguments.get("processes", 1) if wanted else 0


def memory_mb(rule: str, job: Job, attempt: int) -> int:
    rates = RATES.get(rule, Rates())
    each = rates.mb + rates.mb_per_mb * _input_mb(job)
    if rule == "train":
        training = job.arguments.get("job", job.arguments)
        each += parameters(training) * 80 / 1e6  # weights, Adam, a checkpoint and activations
    return int(each * job.arguments.get("processes", 1) * (1 + 0.25 * (attempt - 1)))


def minutes(config: Config, rule: str, job: Job, attempt: int) -> int:
    rates = RATES.get(rule, Rates())
    estimate = rates.minutes + rates.minutes_per_mb * _input_mb(job)
    if rule == "train":
        training = job.arguments.get("job", job.arguments)
        if job.stage == "train_unsupervised":
            settings, passes = training["training"], UNSUPERVISED_PASSES
            corpus = megabytes([training["teacher"]]) * 1e6 / 4  # int32
        else:
            settings, passes = training["settings"], 1
            corpus = megabytes(files_in(training["train"])) * 1e6 / 8  # two sides of int32
        by_updates = (settings.max_updates or 1e12) * settings.batch_tokens * settings.accumulate
        tokens = passes * min(by_updates, (settings.max_epochs or 1e12) * corpus)
        speed = FLOPS["cuda" if config.device == "cuda" else "cpu"]
        estimate += 6 * parameters(training) * tokens / speed / 60
    return int(min(LONGEST_MINUTES, estimate * attempt))


def parameters(training: dict, vocabulary: int = 40_000) -> float:
    """Roughly."""
    shape = shape_of(training["shape"])
    width = shape["width"]
    return width * (shape["layers"] * (12 * width + 4 * shape["feed_forward"]) + vocabulary)


def _input_mb(job: Job) -> float:
    return megabytes(job.inputs)


def megabytes(files: Iterable[File]) -> float:
    """Of those that exist by now, as they would be unpacked."""
    total = 0
    for path in {file.path for file in files}:
        if path.is_dir():
            total += sum(stat.st_size for _, stat in list_files(path))
        elif path.exists():
            total += path.stat().st_size * (4 if path.suffix in COMPRESSED else 1)
    return total / 1e6
