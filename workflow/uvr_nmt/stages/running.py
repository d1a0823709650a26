"""Running one job: from the shared cache if it is there, on devices of its own, with a record."""

import json
import logging
import os
import resource
import shutil
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, validate_call

from uvr_nmt.atomic import replacing, write_json
from uvr_nmt.errors import UserError
from uvr_nmt.fingerprints import UserInput
from uvr_nmt.lifetime import end_with, locked
from uvr_nmt.provenance import environment, machine
from uvr_nmt.stages import MODULES, RECORD

CALL, DEVICES = "UVR_CALL", "UVR_DEVICES"  # environment variables, for torchrun's workers

log = logging.getLogger(__name__)


def run(
    stage: str, arguments: dict[str, Any], given: list, record: str | None, cached: str | None
) -> None:
    """`given` has each of the user's files that the job reads, with its planned hash."""
    if DEVICES in os.environ:
        _work(stage, arguments)
    elif not record:
        _run(stage, arguments, given, record, cached)
    else:
        # A cluster's job outlives a run that is killed, so the next run may submit its twin.
        with locked(Path(record).parent, wait=True) as was_free:
            if was_free or not Path(record).exists():
                _run(stage, arguments, given, record, cached)


def _run(
    stage: str, arguments: dict[str, Any], given: list, record: str | None, cached: str | None
) -> None:
    began, out = time.monotonic(), Path(arguments["out"])
    _check_unchanged(given)
    from_cache = bool(cached and Path(cached).is_dir())
    if cached and from_cache:
        log.info(f"taken from {cached}")
        for file in Path(cached).iterdir():  # copied, since Snakemake touches a job's outputs
            with replacing(out / file.name) as scratch:
                (shutil.copytree if file.is_dir() else shutil.copyfile)(file, scratch)
    else:
        _compute(stage, arguments)
        _check_unchanged(given, discard=out if record else None)
        if cached:
            _share(out, Path(cached))
    seconds = time.monotonic() - began
    if record:
        usage = {"seconds": round(seconds, 2), "peak_mib": _peak_mib(), "from_cache": from_cache}
        where = {"machine": machine(), **environment()}
        write_json(Path(record), {"stage": stage, "arguments": arguments, **usage, **where})
    log.info(f"done in {seconds:.1f} s")


def call(stage: str, arguments: dict[str, Any]) -> Any:
    function = getattr(import_module(f"uvr_nmt.stages.{MODULES[stage]}"), stage)
    return validate_call(function)(**{k: v for k, v in arguments.items() if k != "processes"})


def _check_unchanged(given: list, discard: Path | None = None) -> None:
    """Or else a result would be kept for good under the key of what the file held before."""
    for each, digest in TypeAdapter(list[tuple[UserInput, str]]).validate_python(given):
        if each.fingerprint() != digest:
            if discard:
                shutil.rmtree(discard, ignore_errors=True)
            raise UserError(f"{each.path}: has changed since this run began. Run it again.")


def _compute(stage: str, arguments: dict[str, Any]) -> None:
    if "device" not in arguments:
        call(stage, arguments)
        return
    from uvr_nmt.hardware import own_devices

    with own_devices(arguments["device"], arguments.get("processes", 1)) as devices:
        if len(devices) == 1:
            _call_on(devices[0], stage, arguments)
        else:
            _torchrun(devices)


def _call_on(device: str, stage: str, arguments: dict[str, Any]) -> None:
    import torch

    if device != "cpu":
        torch.cuda.set_device(device)
    call(stage, arguments | {"device": device})


def _torchrun(devices: list[str]) -> None:
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.run import main as torchrun

    threads = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1) // len(devices)
    os.environ[DEVICES] = json.dumps(devices)
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(max(1, threads))
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={len(devices)}"]
    try:
        torchrun([*options, "--module", "uvr_nmt.stages"])
    except ChildFailedError:
        sys.exit(1)  # the worker has logged why


def _work(stage: str, arguments: dict[str, Any]) -> None:
    """As one of torchrun's workers, which would otherwise outlive a launcher that is killed."""
    end_with(os.getppid())
    _call_on(json.loads(os.environ[DEVICES])[int(os.environ["LOCAL_RANK"])], stage, arguments)


def _share(out: Path, place: Path) -> None:
    try:
        with replacing(place) as scratch:
            shutil.copytree(out, scratch, ignore=shutil.ignore_patterns(".*", RECORD))
    except OSError as error:
        log.warning(f"{place}: the result is not shared, for this cannot be written ({error})")


def _peak_mib() -> int:
    """Of the job's largest process."""
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    own, children = (resource.getrusage(who).ru_maxrss for who in whose)
    if sys.platform == "darwin":
        return max(own, children) >> 20
    # Linux's figure starts from that of the process that launched this one.
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return max(own, children) >> 10
