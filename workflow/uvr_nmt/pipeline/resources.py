"""What a job asks a cluster for, and what a run needs of the disk. They are estimates."""

import shutil
from pathlib import Path

from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.stage import DeviceStage, Stage
from uvr_nmt.pipeline.stages.images import Features
from uvr_nmt.pipeline.stages.sources import Fetch

ALL_CORES = 64  # Snakemake lowers it to --cores and --max-threads
CORES_PER_GPU = 4
LONGEST_MINUTES = 12 * 60  # a longer training resumes in its retries


def threads(job: Stage) -> int:
    """A job on a GPU leaves cores over, so that the machine's other GPUs can work too."""
    if isinstance(job, DeviceStage) and not isinstance(job, Features):  # which decodes photos
        on_gpu = job.device == "cuda" or (job.device == "auto" and shutil.which("nvidia-smi"))
        return CORES_PER_GPU * job.processes if on_gpu else ALL_CORES
    return ALL_CORES if job.rule.all_cores else 1


def gpus(job: Stage) -> int:
    return job.processes if isinstance(job, DeviceStage) and job.device == "cuda" else 0


def memory_mb(job: Stage, attempt: int) -> int:
    return int(job.estimate_memory() * (1 + 0.25 * (attempt - 1)))


def minutes(job: Stage, attempt: int) -> int:
    return int(min(LONGEST_MINUTES, job.estimate_minutes() * attempt))


def disk_notice(plan: Plan) -> str | None:
    todo = [job for job in plan if not job.out.exists()]
    fetched = [job.archive_size for job in todo if isinstance(job, Fetch)]
    # An archive lies beside its members until they are unpacked.
    needs = {plan.results: 0.0, plan.downloads: max(fetched, default=0.0)}
    for job in todo:
        needs[plan.downloads if job.rule.place == "downloads" else plan.results] += job.output_size
    places = [
        f"{_worded(size)} in {folder} ({_worded(_free(folder))} is free)"
        for folder, size in needs.items()
        if size >= 1
    ]
    tail = f" It downloads {_worded(sum(fetched))}." if sum(fetched) >= 1 else ""
    return f"The whole run needs about {', and '.join(places)}.{tail}" if places else None


def by_hand_notice(plan: Plan) -> str | None:
    messages = [plan.missing[path] for path in plan.by_hand]
    return "\n\n".join(["To fetch by hand:", *messages]) + "\n" if messages else None


def _free(folder: Path) -> float:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return shutil.disk_usage(existing).free / 1e6


def _worded(size: float) -> str:
    return f"{size:,.0f} MB" if size < 1000 else f"{size / 1000:,.1f} GB"
