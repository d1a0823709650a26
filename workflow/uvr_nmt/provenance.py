"""The software and machine that a result came from."""

import platform
from importlib.metadata import PackageNotFoundError, version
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
