"""Sentences a second, beside fairseq and CTranslate2 on the same weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.bench import BIN, SIDES, Bench
from benchmarks.compare import Row, Timing, alternate, compare
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.settings import Tokenising
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.util.atomic import write_json
from uvr_nmt.util.reading import read_lines

PEERS = ("fairseq", "ctranslate2")
NAMES = {"fairseq": "fairseq", "ctranslate2": "CTranslate2 int8", "vr": "our text"}


@dataclass(frozen=True)
class Case:
    name: str
    models: dict[str, Path]  # by engine
    lines: list[str]  # subwords
    references: list[str] | None  # None for an untrained model, which writes up to the limit
    beam: int
    peers: tuple[str, ...]
    ctranslate2_batch: int = 1024  # source tokens; each peer has the fastest size that we found
    fairseq_batch: int = 2048
    max_length: int = 100
    one_by_one: bool = False


def run(bench: Bench) -> Iterator[Row]:
    if bench.wants("tiny") or "tiny" in bench.only:
        yield from _tiny(bench)
    if bench.wants("base"):
        yield from _base(bench)


def _tiny(bench: Bench) -> Iterator[Row]:
    models = _engines(bench, corpora.multi30k())
    models["vr"] = _trained(bench, corpora.multi30k("vr"))
    folder = bench.data / "multi30k/data/task1/tok"
    sources, references = (
        list(read_lines(folder / f"val.lc.norm.tok.{code}")) * 3 for code in ("en", "de")
    )
    lines = list(map(BpeVocabulary.load(models["ours"] / "subwords").segment, sources))
    for case in (
        Case("tiny, beam 5", models, lines, references, 5, (*PEERS, "vr"), ctranslate2_batch=256),
        Case("tiny, greedy", models, lines, references, 1, ("ctranslate2",)),
        Case(
            "tiny, one at a time", models, lines[:100], references[:100], 5, PEERS, one_by_one=True
        ),
    ):
        if bench.wants(case.name):
            yield from _compare(bench, case)
    if bench.wants("tiny, cold start"):
        yield _cold_start(bench, models)


def _base(bench: Bench) -> Iterator[Row]:
    """No trained base model is at hand, and a search costs the same on any weights."""
    config = corpora.news(bench, model={"size": "base"}, training={"max_updates": 1, "warmup": 999})
    models = _engines(bench, config)
    tokeniser, subwords = (
        Tokeniser("en", Tokenising(tokeniser="moses")),
        BpeVocabulary.load(models["ours"] / "subwords"),
    )
    news = corpora.news_lines(bench, "en")
    joined = (" ".join(news[start : start + 5]) for start in range(0, 500, 5))
    segmented = (subwords.segment(tokeniser.tokenise(line)) for line in joined)
    lines = [line for line in segmented if 100 <= len(line.split()) < 200][:16]
    yield from _compare(bench, Case("base, long news", models, lines, None, 5, PEERS))


def _compare(bench: Bench, case: Case) -> Iterator[Row]:
    exact = _search(bench, case, "ours", "fp32")
    sides = [lambda run, e=engine: _search(bench, case, e) for engine in ("ours", *case.peers)]
    ours, *others = alternate(bench.runs, *sides)
    for peer, theirs in zip(case.peers, others, strict=True):
        outputs = [timing.result for timing in (exact, ours[0], theirs[0])]
        if case.references:
            fp32, fast, other = (multi_bleu(output, case.references) for output in outputs)
            same = abs(fast - fp32) <= 0.2
            check = f"BLEU {fast:.2f}, our fp32 {fp32:.2f}, the other side {other:.2f}"
        else:
            same = all(all(output) for output in outputs)
            check = "untrained weights, so no BLEU"
        if peer == "vr":
            yield compare(f"{case.name}, vr", NAMES[peer], "sentences/s", theirs, ours, same, check)
        else:
            yield compare(case.name, NAMES[peer], "sentences/s", ours, theirs, same, check)


def _search(bench: Bench, case: Case, engine: str, precision: str = "auto") -> Timing:
    is_peer = engine in PEERS
    job = {
        "engine": engine if is_peer else "ours",
        "model": str(case.models[engine]),
        "precision": precision,
        "batch": case.fairseq_batch if engine == "fairseq" else case.ctranslate2_batch,
        "cores": bench.cores,
        **{key: getattr(case, key) for key in ("lines", "beam", "max_length", "one_by_one")},
    }
    write_json(bench.work / "search.json", job)
    python = bench.peer_python if is_peer else BIN / "python"
    finished = bench.run(python, SIDES / "translate.py", "search.json", peer=is_peer)
    report = finished.report
    return Timing(len(case.lines) / report["seconds"], finished.seconds, report["tokens"])


def _cold_start(bench: Bench, models: dict[str, Path]) -> Row:
    """One sentence through each command. Ours also tokenises and detokenises it."""
    sentence = "a dog runs through the snow"

    def ours(run: int) -> Timing:
        finished = bench.run(BIN / "uvr", "translate", models["ours"], stdin=sentence)
        return Timing(1 / finished.seconds, finished.seconds, finished.output.strip())

    def theirs(run: int) -> Timing:
        options = (models["fairseq"], "--path", models["fairseq"] / "checkpoint.pt", "--remove-bpe")
        finished = bench.fairseq("interactive", *options, "-s", "en", "-t", "de", stdin=sentence)
        (line,) = (line for line in finished.output.splitlines() if line.startswith("D-0"))
        return Timing(1 / finished.seconds, finished.seconds, line.split("\t")[-1])

    a, b = alternate(bench.runs, ours, theirs)
    same = a[0].result.replace(" ", "") == b[0].result.replace(" ", "")
    return compare("tiny, cold start", "fairseq", "runs/s", a, b, same, "the same translation")


def _trained(bench: Bench, config: dict[str, Any]) -> Path:
    """A model from older code will do, since both sides get the same weights."""
    config = config | {"keep_models": True}
    (published,) = bench.plan(config).jobs["publish_model"].values()
    if not (model := published.model).exists():
        bench.snakemake(config, "train")
    return model


def _engines(bench: Bench, config: dict[str, Any]) -> dict[str, Path]:
    """A text model, and the same weights for each peer."""
    ours = _trained(bench, config)
    fairseq, ctranslate2 = (ours.with_name(name) for name in PEERS)
    if not ctranslate2.exists():
        bench.run(BIN / "uvr", "export-fairseq", ours, "--out", fairseq)
        bench.run(
            bench.peer_python.with_name("ct2-fairseq-converter"),
            *("--model_path", fairseq / "checkpoint.pt", "--data_dir", fairseq),
            *("--output_dir", ctranslate2, "--unsafe_deserialization"),  # the file is our own
        )
    return {"ours": ours, "fairseq": fairseq, "ctranslate2": ctranslate2}
