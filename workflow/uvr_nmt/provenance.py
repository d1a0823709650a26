"""The software and machine that a result came from."""

import platform
import re
import sys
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
    description = Path("/proc/cpuinfo")
    found = description.exists() and re.search(r"model name\s*: (.*)", description.read_text())
    return found[1] if found else platform.processor() or platform.machine()
