"""Every stage up to the first training updates, on a corpus and on ten times as much."""

import os
import subprocess
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks import corpora
from benchmarks.bench import Bench
from benchmarks.compare import Row, Timing, compare
from uvr_nmt.pipeline.stage import Stage
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.memo import Memo

SIZES = (450_000, 4_500_000)
STAGES = ("tokenise", "bpe", "binarise", "retrieve", "train")
MAX_GIB = 4
BLOCK = 50_000
# The chance of a word beyond rank r falls as r ** -TAIL, so the vocabulary grows as a power of
# the corpus size, as in real text.
TAIL, FLAT_HEAD = 0.5, 60


def run(bench: Bench) -> Iterator[Row]:
    """One run of each size: the ratio is of pairs a second, so 11-fold growth gives 0.91."""
    small, large = (dict(_stages(bench, pairs)) for pairs in SIZES)
    for stage in (*STAGES, "all"):
        peak = large[stage].result
        check = f"{small[stage].seconds:.0f} s, then {large[stage].seconds:.0f} s in {peak:.2f} GiB"
        timings = [large[stage]], [small[stage]]
        yield compare(stage, "a tenth of the pairs", "pairs/s", *timings, peak < MAX_GIB, check)


def _stages(bench: Bench, pairs: int) -> Iterator[tuple[str, Timing]]:
    folder = bench.work / f"generated-{pairs}"
    config = corpora.news(bench, "vr", training={"max_updates": 3})
    for side, language in (("source", "en"), ("target", "de")):
        if not (folder / language).exists():
            write_lines(folder / language, _generate(bench, language, pairs))
        config["corpora"]["news"]["train"][side] = str(folder / language)
    plan = bench.plan(config)
    bench.snakemake(config, "--until", "lookup_table", "features")  # these do not grow with it
    timings = []
    for stage in STAGES:
        seconds, peaks = zip(
            *(run_job(bench, job) for job in plan.jobs[stage].values()), strict=True
        )
        timings.append(Timing(pairs / sum(seconds), sum(seconds), max(peaks)))
        yield stage, timings[-1]
    total = sum(timing.seconds for timing in timings)
    yield "all", Timing(pairs / total, total, max(timing.result for timing in timings))


def run_job(bench: Bench, job: Stage) -> tuple[float, float]:
    """Seconds, and the peak GiB of the job's largest process. Linux starts that at our own size."""
    environment = os.environ | {"OMP_NUM_THREADS": str(bench.cores)}
    began = time.perf_counter()
    process = subprocess.Popen(bench.stage_command(job), env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{job.rule.name} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def _generate(bench: Bench, language: str, pairs: int) -> Iterator[str]:
    """The news's words in order of frequency, then ever rarer compounds of them."""
    counts = Counter(" ".join(corpora.news_lines(bench, language)).split())
    words = [word for word, _ in counts.most_common()]
    stems = [word[:5] for word in words if word.isalpha() and len(word) > 4]

    def spell(rank: int) -> str:
        if rank < len(words):
            return words[rank]
        return stems[rank % len(stems)] + stems[rank // len(stems) % len(stems)].lower()

    spelled, random = Memo(spell), np.random.default_rng(list(language.encode()))
    for block in range(pairs // BLOCK):
        lengths = np.random.default_rng(block).gamma(4, 6, BLOCK).astype(int) + 1  # on both sides
        ranks = (FLAT_HEAD * random.pareto(TAIL, lengths.sum())).clip(max=1e15).astype(np.int64)
        text, ends = list(map(spelled.__getitem__, ranks.tolist())), lengths.cumsum().tolist()
        for end, length in zip(ends, lengths.tolist(), strict=True):
            yield " ".join(text[end - length : end]) + "."
