"""Each stage of unsupervised translation, on Multi30K's captions and on ten times as much text."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.compare import Row, Timing, compare
from benchmarks.scale import MAX_GIB, run_job

SENTENCES = {"multi30k-en-fr": 14_500, "task2": 145_000}  # in each language
STAGES = ("monolingual", "word_vectors", "align", "lexicon", "teacher", "train")
UPDATES = 50


def run(bench: Bench) -> Iterator[Row]:
    """One run of each size: the ratio is of sentences a second, so ten-fold growth gives 1."""
    # Only English and German have ten times the captions. For a timing, they may share photos.
    files = {
        code: sorted(map(str, bench.data.glob(f"multi30k/data/task2/raw/*.{code}.gz")))
        for code in ("en", "de")
    }
    corpora = {"corpora": {"task2": {"monolingual": files}}}
    small, large = (dict(_stages(bench, name, corpora)) for name in SENTENCES)
    for stage in STAGES:
        peak = large[stage].result
        check = f"{small[stage].seconds:.0f} s, then {large[stage].seconds:.0f} s in {peak:.2f} GiB"
        timings = [large[stage]], [small[stage]]
        yield compare(stage, "a tenth of the text", "sentences/s", *timings, peak < MAX_GIB, check)


def _stages(bench: Bench, corpus: str, corpora: dict) -> Iterator[tuple[str, Timing]]:
    experiments = [{"corpus": corpus, "systems": ["unsupervised"]}]
    settings = {
        "tokenising": {"tokeniser": "moses", "lowercase": True},
        "training": {"max_updates": UPDATES},
    }
    plan = bench.plan(corpora | settings | {"experiments": experiments})
    for stage in STAGES:
        seconds, peaks = zip(*(run_job(bench, j) for j in plan.jobs[stage].values()), strict=True)
        yield stage, Timing(SENTENCES[corpus] / sum(seconds), sum(seconds), max(peaks))
