"""Raw text to token ids: our workflow beside sacremoses, subword-nmt and fairseq-preprocess."""

import shlex
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks import corpora
from benchmarks.bench import BIN, SIDES, Bench
from benchmarks.compare import Row, Timing, alternate, compare
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

# The two languages go side by side, which is faster here than the tools' own worker options.
PEER = """
set -euo pipefail
both() {{ $1 en & english=$!; $1 de; wait $english; }}
tokenise() {{ {bin}/sacremoses -q -l $1 normalize tokenize < raw.$1 > tok.$1; }}
segment() {{ {bin}/subword-nmt apply-bpe -c codes < tok.$1 > bpe.$1; }}
cd {folder}
both tokenise
cat tok.en tok.de | {bin}/subword-nmt learn-bpe -s {merges} > codes
both segment
{fairseq} preprocess -s en -t de --trainpref bpe --joined-dictionary --workers {cores}
"""


def run(bench: Bench) -> Iterator[Row]:
    raw = bench.data / "multi30k/data/task1/raw"
    captions = {code: list(read_lines(raw / f"train.{code}.gz")) for code in ("en", "de")}
    news = {code: corpora.news_lines(bench, code) for code in ("en", "de")}
    for case, text, merges in (("Multi30K", captions, 10_000), ("news", news, 40_000)):
        if bench.wants(case):
            yield _compare(bench, case, text, merges)


def _compare(bench: Bench, case: str, text: dict[str, list[str]], merges: int) -> Row:
    # The peers do no cleaning, and have no way to keep a literal @@ apart from BPE's marker.
    pairs = [p for p in zip(*text.values(), strict=True) if all(s.strip(" @") for s in p)]

    def fresh() -> Path:
        folder = bench.scratch("prepare")
        for side, language in enumerate(text):
            write_lines(folder / f"raw.{language}", (pair[side] for pair in pairs))
        return folder

    def ours(run: int) -> Timing:
        folder = fresh()
        split = {"source": str(folder / "raw.en"), "target": str(folder / "raw.de")}
        config = {
            "name": "prepare",
            "corpora": {"c": {"source": "en", "target": "de", "train": split, "dev": split}},
            "experiments": [{"corpus": "c", "systems": ["text"]}],
            "cleaning": {"max_words": 10**6, "max_ratio": 10**6, "keep_overlap": True},
            "tokenising": {"tokeniser": "moses"},
            "bpe": {"merges": merges},
        }
        (train,) = bench.plan(config).jobs["train"].values()
        ids = train.pairs.source.maker
        seconds = bench.snakemake(config, *ids.outputs).seconds
        subwords = BpeVocabulary.load(train.vocabularies[0])
        sides = [corpora.pieces(subwords, path) for path in (ids.source, ids.target)]
        return Timing(len(pairs) / seconds, seconds, sides)

    def theirs(run: int) -> Timing:
        folder = fresh()
        script = PEER.format(
            bin=shlex.quote(str(BIN)),
            folder=shlex.quote(str(folder)),
            fairseq=shlex.join(map(str, (bench.peer_python, SIDES / "fairseq_command.py"))),
            merges=merges,
            cores=bench.cores,
        )
        seconds = bench.run("bash", "-c", script, peer=True).seconds
        sides = [list(read_lines(folder / f"bpe.{language}")) for language in text]
        return Timing(len(pairs) / seconds, seconds, sides)

    mine, peer = alternate(bench.runs, ours, theirs)
    lines = zip(chain(*mine[0].result), chain(*peer[0].result), strict=True)
    differing = sum(a.split() != b.split() for a, b in lines)
    check = f"subwords differ in {differing} of {2 * len(pairs):,} lines"
    name = "sacremoses, subword-nmt and fairseq-preprocess"
    return compare(case, name, "pairs/s", mine, peer, differing == 0, check)
