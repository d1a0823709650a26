"""JPEG files to ResNet50 features, beside torchvision with a DataLoader."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.bench import SIDES, Bench
from benchmarks.compare import Row, Timing, alternate, compare
from uvr_nmt.util.atomic import write_lines

PHOTOS = 392
FULL_SIZE = 49  # the largest files; the rest are 224 × 224


def run(bench: Bench) -> Iterator[Row]:
    weights = bench.prepared(corpora.multi30k("vr"), "features").weights
    files = sorted((bench.data / "flickr30k-images").iterdir())
    largest = sorted(files, key=lambda path: path.stat().st_size)[-FULL_SIZE:]

    for case, photos in (("full-size photos", largest * 8), ("small photos", files[:PHOTOS])):
        if bench.wants(case):
            yield compare_features(bench, case, weights, photos)


def compare_features(
    bench: Bench, case: str, weights: Path, photos: list[Path], gpu: bool = False
) -> Row:
    def side(name: str, run: int) -> Timing:
        script = (sys.executable, SIDES / "features.py", name, weights, "photos.txt", "out.npy")
        finished = bench.run(*script, peer=name != "ours", gpu=gpu)
        features = np.load(bench.work / "out.npy")
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        return Timing(len(photos) / finished.report["seconds"], finished.seconds, features)

    write_lines(bench.work / "photos.txt", map(str, photos))
    ours, theirs = alternate(bench.runs, partial(side, "ours"), partial(side, "torchvision"))
    cosine = (ours[0].result * theirs[0].result).sum(axis=1).min()
    check = f"lowest cosine {cosine:.5f}"
    return compare(case, "torchvision", "photos/s", ours, theirs, cosine >= 0.999, check)
