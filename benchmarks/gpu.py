"""Training and features on a GPU. It needs no public data and no other toolkit."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision.models import resnet50

from benchmarks.bench import SIDES, Bench
from benchmarks.compare import Row, Timing, alternate, compare
from benchmarks.features import compare_features

UPDATES, PHOTOS, DISTINCT = 400, 29_000, 200


def run(bench: Bench) -> Iterator[Row]:
    if not torch.cuda.is_available():
        print("gpu: not run, for PyTorch finds no GPU", file=sys.stderr)
        return
    yield from measure(bench, UPDATES, PHOTOS)


def measure(bench: Bench, updates: int, photos: int) -> Iterator[Row]:
    def side(name: str, run: int) -> Timing:
        finished = bench.run(sys.executable, SIDES / "train.py", name, updates, gpu=True)
        return Timing(finished.report["rate"], finished.seconds, finished.report["loss"])

    ours, theirs = alternate(bench.runs, partial(side, "ours"), partial(side, "eager"))
    a, b = ours[0].result, theirs[0].result
    check = abs(a - b) < 0.05 * b, f"loss {a:.2f} and {b:.2f}"
    yield compare("base, GPU", "eager torch.nn.Transformer", "tokens/s", ours, theirs, *check)

    folder, random = bench.scratch("generated-photos"), np.random.default_rng(0)
    for number in range(DISTINCT):  # Flickr30k's usual size, and about its bytes
        coarse = Image.fromarray(random.integers(256, size=(187, 250, 3), dtype=np.uint8))
        coarse.resize((500, 375)).save(folder / f"{number}.jpg", quality=90)
    weights = {k: v for k, v in resnet50().state_dict().items() if not k.startswith("fc.")}
    save_file(weights, folder / "random.safetensors")
    files = [folder / f"{number % DISTINCT}.jpg" for number in range(photos)]
    case = f"{photos:,} full-size photos, GPU"
    yield compare_features(bench, case, folder / "random.safetensors", files, gpu=True)
