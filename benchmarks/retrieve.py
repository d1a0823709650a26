"""Tokenised sentences to image ids, beside a Counter for each sentence."""

import html
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nsmallest

from benchmarks import corpora
from benchmarks.bench import BIN, Bench
from benchmarks.compare import Row, Timing, alternate, compare
from uvr_nmt.settings import Retrieval
from uvr_nmt.util.reading import read_lines
from uvr_nmt.vision.retrieval import Retriever
from uvr_nmt.vision.table import LookupTable

# A Counter alone has no notion of a sentence's own photo.
SETTINGS = Retrieval(own_photo=True)

Retrieve = Callable[[list[str]], list[list[int]]]


def run(bench: Bench) -> Iterator[Row]:
    tasks = bench.data / "multi30k/data"
    bench.run(BIN / "uvr", "index", tasks / "task1/raw/train.en.gz", "--out", "index")
    cases = {
        "news": corpora.news_lines(bench, "en"),
        "captions": list(read_lines(tasks / "task2/raw/train.3.en.gz"))[:10_000],
    }
    for case, lines in cases.items():
        if not bench.wants(case):
            continue
        sentences = LookupTable.load(bench.work / "index").rules.tokenise(lines)
        sides = (partial(_time, bench, make, sentences) for make in (_ours, _counter))
        ours, theirs = alternate(bench.runs, *sides)
        differing = sum(
            [id_ for id_ in a if id_ >= 0] != b
            for a, b in zip(ours[0].result, theirs[0].result, strict=True)
        )
        check = f"ids differ for {differing} of {len(sentences):,} sentences"
        yield compare(case, "Counter", "sentences/s", ours, theirs, differing == 0, check)


def _time(
    bench: Bench, make: Callable[[LookupTable], Retrieve], sentences: list[str], run: int
) -> Timing:
    began = time.perf_counter()
    retrieve = make(LookupTable.load(bench.work / "index"))
    ready = time.perf_counter()
    images = retrieve(sentences)
    ended = time.perf_counter()
    return Timing(len(sentences) / (ended - ready), ended - began, images)


def _ours(table: LookupTable) -> Retrieve:
    retriever = Retriever(table, SETTINGS)
    return lambda sentences: retriever.retrieve(sentences).images


def _counter(table: LookupTable) -> Retrieve:
    images = dict(zip(table.tfidf.words, table.postings.tolil().rows, strict=True))
    idf = dict(zip(table.tfidf.words, table.tfidf.idf.tolist(), strict=True))
    one_topic = 1 << 50  # more than any sum of weights

    def retrieve(sentence: str) -> list[int]:
        tf = Counter(word for word in html.unescape(sentence).lower().split() if word in idf)
        weights = Counter({word: count * idf[word] for word, count in tf.items()})
        scores: Counter[int] = Counter()
        for topic, weight in weights.most_common(table.rules.w):
            for image in images[topic]:
                scores[image] += one_topic + weight
        return nsmallest(SETTINGS.m, scores, key=lambda image: (-scores[image], image))

    return lambda sentences: list(map(retrieve, sentences))
