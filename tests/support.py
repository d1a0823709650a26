"""What several test files share."""

import copy
import csv
import os
import re
import shutil
import subprocess
import sys
import time
from functools import reduce
from pathlib import Path

import torch
import yaml

from uvr_nmt.config import Resolved, load_config
from uvr_nmt.errors import UserError
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.pipeline.planner import make_plan
from uvr_nmt.pipeline.record import write_record
from uvr_nmt.pipeline.runner import read_call, run
from uvr_nmt.settings import Fusion, Model
from uvr_nmt.training.batches import BatchOrder
from uvr_nmt.training.process_group import ProcessGroup
from uvr_nmt.training.tasks import Parallel, TaskBatches
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
RELEASED = ROOT / "tests/fixtures/16d33a5"  # made by that commit's demo, with a narrow model
OPTIONAL = r"images|resnet_weights|bpe|training.validate_every|corpora.toy.*photos"
CPU = torch.device("cpu")


def small_model(vocabulary=20, image_width=None, interpolate=False, seed=0, **shape):
    torch.manual_seed(seed)
    shape = {"layers": 2, "width": 16, "feed_forward": 32, "heads": 2} | shape
    fusion = Fusion(interpolate=interpolate)
    return Transformer(Architecture.of(Model(**shape), vocabulary, image_width, fusion)).eval()


def batches_of(
    pairs, tokens, accumulate, seed, device=CPU, group=None, augmentations=(), prefetch=False
):
    task = Parallel(BatchOrder(pairs, tokens, accumulate, seed), pairs, augmentations=augmentations)
    return TaskBatches([task], device, group or ProcessGroup(), prefetch)


def uvr(*arguments, stdin="", cwd=None):
    command = [Path(sys.executable).with_name("uvr"), *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=cwd)


def snakemake(*arguments, cwd, root=ROOT, **environment):
    command = [sys.executable, "-m", "snakemake", "-s", root / "Snakefile", "--cores", "2"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def resolve(config, file=None):
    return load_config(config, file)


def read_tsv(path):
    return list(csv.DictReader(read_lines(path), delimiter="\t"))


def run_job(plan, job, only_needs=False):
    for maker in (file.maker for file in job.inputs if file.maker):
        if not all(map(os.path.exists, maker.outputs)):
            run_job(plan, maker)
    if not only_needs:
        run(read_call(job.call()))


def run_rule(plan, rule):
    write_record(plan, Resolved(plan.config, [{}] * len(plan.config.experiments)), None)
    for job in plan.jobs[rule].values():
        run_job(plan, job)
    return list(plan.jobs[rule].values())


def stage_command(job):
    return [sys.executable, "-m", "uvr_nmt.pipeline", job.call(), os.devnull]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Project:
    """A user's folder: a small corpus with photos, and a config that takes seconds."""

    def __init__(self, folder, scenes, resnet_weights):
        self.folder, self.data, self.results = folder, folder / "mine", folder / "results" / "toy"
        shutil.copytree(scenes, self.data)
        photos = sorted(set(read_lines(self.data / "captions.images")))
        splits = {}
        for split, names in (("train", photos[:4]), ("dev", photos[-2:]), ("test", photos[-2:])):
            lines = len(list(read_lines(self.data / f"{split}.en")))
            write_lines(self.data / f"{split}.images", (names * lines)[:lines])
            splits[split] = {
                "source": str(self.data / f"{split}.en"),
                "target": str(self.data / f"{split}.de"),
                "image_ids": str(self.data / f"{split}.images"),
                "photos": str(self.data / "photos"),
            }
        tests = {"held_out": splits.pop("test")}
        self.config = {
            "name": "toy",
            "corpora": {"toy": {"source": "en", "target": "de", **splits, "tests": tests}},
            "experiments": [{"corpus": "toy", "systems": ["text", "vr"]}],
            "images": {
                "captions": str(self.data / "captions.en"),
                "image_ids": str(self.data / "captions.images"),
                "photos": str(self.data / "photos"),
            },
            "resnet_weights": str(resnet_weights),
            "cache_dir": str(folder / "cache"),
            "cleaning": {"keep_overlap": True},  # so small a grammar repeats most of its sentences
            "bpe": {"merges": 100},
            "model": {"layers": 1, "width": 32, "feed_forward": 64, "heads": 2, "dropout": 0.1},
            "training": {"max_updates": 120, "batch_tokens": 400, "validate_every": 60},
            "decoding": {"beam": 3, "length_penalty": 1, "precision": "fp32"},
        }

    def edit(self, name, change):
        write_lines(self.data / name, change(list(read_lines(self.data / name))))

    def used_config(self):
        """Without those of the settings above that the test's own systems leave unused."""
        config = copy.deepcopy(self.config)
        if config.get("start_from"):
            config.pop("bpe", None)
        try:
            resolve(config)
        except UserError as error:
            for path in re.findall(r"`(\S+)` would not be used", str(error)):
                *sections, key = path.split(".")
                if re.match(OPTIONAL, path):
                    del reduce(dict.get, sections, config)[key]
        return config

    def plan(self):
        return make_plan(resolve(self.used_config() | {"results_dir": self.results.parent}))

    def save(self):
        (self.folder / "toy.yaml").write_text(yaml.safe_dump(self.used_config()))
        return self.folder / "toy.yaml"

    def run(self, *arguments, **options):
        return snakemake(*arguments, "--configfile", self.save().name, cwd=self.folder, **options)

    def only_text(self):
        self.config["experiments"] = [{"corpus": "toy", "systems": ["text"]}]
        return self

    def run_here(self, rule):
        """Run a rule's jobs, and all that they need, in this process. That is far quicker."""
        return run_rule(self.plan(), rule)

    def model(self, system, corpus="toy"):
        return self.results / "models" / corpus / system / "seed1"
