"""Running one job: from the shared cache if it is there, on devices of its own, with a record."""

import json
import logging
import os
import resource
import shutil
import sys
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.fingerprints import UserInput
from uvr_nmt.pipeline.stage import RECORD, DeviceStage, Stage
from uvr_nmt.util.atomic import replacing, write_json
from uvr_nmt.util.lifetime import locked
from uvr_nmt.util.process_pool import job_threads
from uvr_nmt.util.provenance import environment, machine

# Workers get their call in this variable, because torchrun would rewrite a `$` in an argument.
WORKER = "UVR_WORKER"

log = logging.getLogger(__name__)


class Call(NamedTuple):
    job: Stage
    given: list[tuple[UserInput, str]]  # the user's files that it reads, with their planned hashes
    shared: Path | None  # its place in the cache that projects share


def read_call(text: str | bytes) -> Call:
    call = json.loads(text)
    module, name = call["stage"]
    job = TypeAdapter(getattr(import_module(module), name)).validate_python(call["fields"])
    given = TypeAdapter(list[tuple[UserInput, str]]).validate_python(call["given"])
    return Call(job, given, call["shared"] and Path(call["shared"]))


def run(call: Call, log_file: str = os.devnull) -> None:
    job, began = call.job, time.monotonic()
    if job.rule.place != "work":
        _check_unchanged(call)
        job.run()
    else:
        # A cluster's job outlives a run that is killed, so the next run may submit its twin.
        with locked(job.out, wait=True) as was_free:
            if not was_free and (job.out / RECORD).exists():
                return
            from_cache = _compute_or_copy(call, log_file)
            usage = {"seconds": round(time.monotonic() - began, 2), "peak_mib": _peak_mib()}
            record = {
                "stage": job.rule.name,
                "arguments": json.loads(job.call())["fields"],
                **usage,
            }
            record |= {"from_cache": from_cache, "machine": machine(), **environment()}
            write_json(job.out / RECORD, record)
    log.info(f"done in {time.monotonic() - began:.1f} s")


def run_as_worker(job: Stage, device: str) -> None:
    import torch

    from uvr_nmt.util.devices import tune_memory

    assert isinstance(job, DeviceStage)
    tune_memory()
    if device != "cpu":
        torch.cuda.set_device(device)
    replace(job, device=device).run()


def _compute_or_copy(call: Call, log_file: str) -> bool:
    """Whether the result came from the shared cache."""
    job, _, shared = call
    _check_unchanged(call)
    if shared and shared.is_dir():
        log.info(f"taken from {shared}")
        for file in shared.iterdir():  # copied, since Snakemake touches a job's outputs
            with replacing(job.out / file.name) as scratch:
                (shutil.copytree if file.is_dir() else shutil.copyfile)(file, scratch)
        return True
    if isinstance(job, DeviceStage):
        _run_on_devices(job, log_file)
    else:
        job.run()
    _check_unchanged(call, discard=job.out)
    if shared:
        try:
            with replacing(shared) as scratch:
                shutil.copytree(job.out, scratch, ignore=shutil.ignore_patterns(".*", RECORD))
        except OSError as error:
            log.warning(f"{shared}: the result is not shared, for this cannot be written ({error})")
    return False


def _check_unchanged(call: Call, discard: Path | None = None) -> None:
    """Stop if a user's file has changed, or its result would be kept under the old key."""
    for each, digest in call.given:
        if each.fingerprint() != digest:
            if discard:
                shutil.rmtree(discard, ignore_errors=True)
            raise UserError(f"{each.path}: has changed since this run began. Run it again.")


def _run_on_devices(job: DeviceStage, log_file: str) -> None:
    from uvr_nmt.util.devices import own_devices

    with own_devices(job.device, job.processes) as devices:
        if len(devices) == 1:
            run_as_worker(job, devices[0])
            return
        from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
        from torch.distributed.run import main as torchrun

        threads = str(max(1, job_threads() // len(devices)))
        os.environ[WORKER] = json.dumps([job.call(), log_file, devices])
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = threads
        options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={len(devices)}"]
        try:
            torchrun([*options, "--module", "uvr_nmt.pipeline"])
        except ChildFailedError:
            sys.exit(1)  # the worker has logged why


def _peak_mib() -> int:
    """The peak memory of the job's largest process."""
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    own, children = (resource.getrusage(who).ru_maxrss for who in whose)
    if sys.platform == "darwin":
        return max(own, children) >> 20
    # Linux's figure starts from that of the process that launched this one.
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return max(own, children) >> 10
