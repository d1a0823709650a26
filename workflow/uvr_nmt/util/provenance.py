"""The software and machine that a result came from."""

import platform
import re
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

PACKAGES = (
    "uvr-nmt", "snakemake", "torch", "torchvision", "numpy", "numba", "scipy", "scikit-learn",
    "pillow", "sacremoses", "subword-nmt", "sentencepiece", "stopwordsiso", "gensim", "sacrebleu",
)  # fmt: skip


def environment() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:  # a conda environment has only what the stages import
            continue
    return {"versions": versions, "platform": f"{platform.system()} {platform.machine()}"}


def machine() -> str:
    """The processor, and the GPU if this process has used one."""
    torch = sys.modules.get("torch")
    gpu = torch and torch.cuda.is_initialized() and torch.cuda.get_device_name()
    return f"{processor()} with {gpu}" if gpu else processor()


def processor() -> str:
    return _cpu_info("model name") or platform.processor() or platform.machine()


def processor_flags() -> set[str]:
    """Linux's names for the instruction sets. No Mac has those that we ask about."""
    return set(_cpu_info("flags").split())


@cache
def _cpu_info(field: str) -> str:
    path = Path("/proc/cpuinfo")
    found = path.exists() and re.search(rf"^{field}\s*: (.*)", path.read_text(), re.MULTILINE)
    return found[1] if found else ""
