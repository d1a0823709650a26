"""Target tokens a second, beside fairseq on the same ids, shape, batch size and schedule."""

import csv
import json
import math
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean, stdev
from typing import Any

from benchmarks import corpora
from benchmarks.bench import Bench
from benchmarks.compare import Row, Timing, alternate, compare
from uvr_nmt.interop.fairseq.engine import flags, recipe
from uvr_nmt.interop.fairseq.weights import arguments
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.pipeline.stage import Stage
from uvr_nmt.training.schedule import Schedule
from uvr_nmt.util.reading import read_lines

Config = Callable[..., dict[str, Any]]


def run(bench: Bench) -> Iterator[Row]:
    tiny = partial(corpora.multi30k, training=_short(60, batch_tokens=4096))
    base = partial(
        corpora.news, bench, model={"size": "base"}, training=_short(8, batch_tokens=2048)
    )
    for case, config, with_vr in (("tiny, Multi30K", tiny, True), ("base, news", base, False)):
        if not bench.wants(case):
            continue
        sides = [partial(_fairseq, bench, config), partial(_ours, bench, config, "text")]
        sides += [partial(_ours, bench, config, "vr")] * with_vr
        theirs, text, *vr = alternate(bench.runs, *sides)
        yield compare(case, "fairseq", "tokens/s", text, theirs, *_losses_agree(text, theirs))
        if with_vr:
            agree = _losses_agree(vr[0], text)
            yield compare(f"{case}, vr", "our text", "tokens/s", vr[0], text, *agree)


def _short(updates: int, batch_tokens: int) -> dict[str, int]:
    """The first updates of a real warm-up. The second half is timed."""
    return {
        "max_updates": updates,
        "validate_every": updates // 2,
        "warmup": 300,
        "batch_tokens": batch_tokens,
    }


def train_ours(bench: Bench, job: Stage) -> tuple[float, list[dict[str, float]]]:
    """Run the training job from its start, and give its time and learning curve."""
    shutil.rmtree(job.out, ignore_errors=True)
    seconds = bench.run(*bench.stage_command(job)).seconds
    rows = csv.DictReader(read_lines(job.out / "model/learning_curve.tsv"), delimiter="\t")
    return seconds, [{name: float(value) for name, value in row.items()} for row in rows]


def fairseq_options(bench: Bench, job: Stage) -> list[Any]:
    """fairseq-train's options for our job's data, model and recipe."""
    shape, settings, seed = job.shape, job.settings, job.seed
    options = arguments(Architecture.of(shape, vocabulary=0))
    options |= recipe(
        settings, Schedule.of(settings, shape, updates_per_epoch=settings.max_updates)
    )
    options |= {"optimizer": "adam", "adam_betas": "(0.9, 0.98)", "seed": seed}
    return ["train", corpora.fairseq_data(bench, job), "--disable-validation", *flags(options)]


def _ours(bench: Bench, config: Config, system: str, seed: int) -> Timing:
    seconds, (first, second) = train_ours(bench, bench.prepared(config(system, seed), "train"))
    rate = second["tokens"] / (second["seconds"] - first["seconds"])
    return Timing(rate, seconds, (first["loss"], second["loss"]))


def _fairseq(bench: Bench, config: Config, seed: int) -> Timing:
    job = bench.prepared(config("text", seed), "train")
    updates = job.settings.max_updates
    options = fairseq_options(bench, job)
    finished = bench.fairseq(*options, "--no-save", "--log-interval", updates // 2)
    lines = (line for line in finished.log.splitlines() if "| train_inner |" in line)
    first, second = (json.loads(line[line.index("{") :]) for line in lines)
    losses = [float(half["loss"]) * math.log(2) for half in (first, second)]  # it counts in bits
    return Timing(float(second["wps"]), finished.seconds, losses)


def _losses_agree(ours: list[Timing], theirs: list[Timing]) -> tuple[bool, str]:
    """In each half, the means over seeds are within three deviations between seeds."""
    if len(ours) < 2:
        return False, "seed noise needs two runs or more"
    agree, halves = True, []
    for half in (0, 1):
        a, b = ([timing.result[half] for timing in side] for side in (ours, theirs))
        noise = math.hypot(stdev(a), stdev(b))
        agree &= abs(mean(a) - mean(b)) <= 3 * noise
        halves.append(f"{mean(a):.3f} and {mean(b):.3f} ± {noise:.3f}")
    return agree, f"loss {', then '.join(halves)}"
