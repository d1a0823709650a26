"""What every benchmark needs: a place to work, our workflow, and the peers' environment."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from uvr_nmt.config import load_config
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.pipeline.stage import Stage
from uvr_nmt.util import provenance
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.devices import pick_dtype

ROOT = Path(__file__).parents[1]
SIDES = ROOT / "benchmarks/sides"
BIN = Path(sys.executable).parent

# Peers get the allocator tuning that our processes give themselves.
TUNED_MALLOC = {
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 32),
    "MALLOC_TOP_PAD_": str(1 << 28),
}


def processor() -> str:
    bf16 = "with" if pick_dtype("auto", torch.device("cpu")) == torch.bfloat16 else "without"
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{provenance.processor()} {bf16} bf16 instructions{gpu}"


@dataclass(frozen=True)
class Finished:
    seconds: float
    output: str
    log: str  # standard error

    @property
    def report(self) -> Any:
        """A side prints its measurements as JSON, on its last line."""
        return json.loads(self.output.splitlines()[-1])


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    runs: int
    only: str

    @property
    def cores(self) -> int:
        return torch.get_num_threads()

    def wants(self, case: str) -> bool:
        return self.only in case

    def scratch(self, name: str) -> Path:
        """An empty folder."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        (self.work / name).mkdir(parents=True)
        return self.work / name

    def run(
        self, *command: Any, peer: bool = False, stdin: str = "", gpu: bool = False
    ) -> Finished:
        environment = os.environ | {"OMP_NUM_THREADS": str(self.cores)}
        environment |= {} if gpu else {"CUDA_VISIBLE_DEVICES": ""}
        self.work.mkdir(parents=True, exist_ok=True)
        began = time.perf_counter()
        process = subprocess.run(
            list(map(str, command)),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.work,
            env=environment | (TUNED_MALLOC if peer else {}),
        )
        if process.returncode:
            sys.exit(f"{command} failed:\n{process.stdout[-2000:]}{process.stderr[-4000:]}")
        return Finished(time.perf_counter() - began, process.stdout, process.stderr)

    def plan(self, config: dict[str, Any]) -> Plan:
        config = self._placed(config)
        return make_plan(load_config(config, None))

    def snakemake(self, config: dict[str, Any], *arguments: Any) -> Finished:
        write_json(self.work / "config.json", self._placed(config))
        options = ("-s", ROOT / "Snakefile", "--configfile", "config.json", "--cores", self.cores)
        return self.run(BIN / "snakemake", *arguments, *options)

    def prepared(self, config: dict[str, Any], stage: str) -> Stage:
        """The config's one job of that stage, once all that it needs is made."""
        (job,) = self.plan(config).jobs[stage].values()
        if not all(Path(path).exists() for path in job.needs):
            self.snakemake(config, *job.needs)
        return job

    def stage_command(self, job: Stage) -> list[Any]:
        """What the job's rule runs."""
        return [sys.executable, "-m", "uvr_nmt.pipeline", job.call(), os.devnull]

    def fairseq(self, *arguments: Any, stdin: str = "") -> Finished:
        script = SIDES / "fairseq_command.py"
        return self.run(self.peer_python, script, *arguments, peer=True, stdin=stdin)

    @cached_property
    def peer_python(self) -> Path:
        prefix = self.work / "peers"
        if not (prefix / "bin/ct2-fairseq-converter").exists():
            if not shutil.which("micromamba"):
                sys.exit("The peers are installed with micromamba, which is not on the PATH.")
            self.run(
                "micromamba", "create", "-y", "-p", prefix, "-f", ROOT / "benchmarks/peers.yaml"
            )
        return prefix / "bin/python"

    def _placed(self, config: dict[str, Any]) -> dict[str, Any]:
        places = {"data_dir": str(self.data), "results_dir": str(self.work)}
        return {"name": "shared", "missing_images": "skip", "device": "cpu", **places, **config}
