"""Time to 35 BLEU on Multi30K's val set with a beam of 5, beside fairseq.

The rate decays to zero, so a run is only good at its end. Each side trains for its EPOCHS, and
starts again with half an epoch more whenever that falls short. The run that succeeds is timed.
"""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from benchmarks import corpora
from benchmarks.bench import Bench
from benchmarks.compare import Row, Timing, alternate, compare
from benchmarks.train import fairseq_options, train_ours
from uvr_nmt.evaluation.scores import multi_bleu
from uvr_nmt.pipeline.stage import Stage
from uvr_nmt.util.reading import read_lines

TARGET = 35
# Half an epoch less fell short for fairseq. Dropout only slows so short a run.
EPOCHS = {"ours": 4.0, "fairseq": 5.0}
GIVE_UP = 15
UPDATES_PER_EPOCH = 225

Trainer = Callable[[Bench, Stage], tuple[float, float]]  # gives seconds and BLEU


def run(bench: Bench) -> Iterator[Row]:
    trainers = {"ours": _ours, "fairseq": _fairseq}
    sides = (partial(_until_good, bench, trainers[side], EPOCHS[side]) for side in trainers)
    ours, theirs = alternate(bench.runs, *sides)
    reached = (", ".join(timing.result for timing in side) for side in (ours, theirs))
    check = "we reach {}; fairseq {}".format(*reached)
    yield compare(f"{TARGET} BLEU", "fairseq", "runs/hour", ours, theirs, True, check)


def _until_good(bench: Bench, trainer: Trainer, shortest: float, seed: int) -> Timing:
    for epochs in count(shortest, 0.5):
        updates = int(epochs * UPDATES_PER_EPOCH)
        training = {"max_updates": updates, "validate_every": updates, "warmup": 300}
        config = corpora.multi30k(
            seed=seed, model={"dropout": 0}, training=training | {"validation_beam": 5}
        )
        seconds, bleu = trainer(bench, bench.prepared(config, "train"))
        if bleu >= TARGET:
            return Timing(3600 / seconds, seconds, f"{bleu:.1f} in {epochs:g} epochs")
        if epochs > GIVE_UP:
            break
    raise SystemExit(f"{trainer.__name__} never reached {TARGET} BLEU")


def _ours(bench: Bench, job: Stage) -> tuple[float, float]:
    """Our time includes the validation, and fairseq's does not."""
    seconds, (row,) = train_ours(bench, job)
    return seconds, row["dev_bleu"]


def _fairseq(bench: Bench, job: Stage) -> tuple[float, float]:
    folder = bench.scratch("fairseq-model")
    saving = ("--save-dir", folder, "--no-epoch-checkpoints", "--no-save-optimizer-state")
    seconds = bench.fairseq(*fairseq_options(bench, job), *saving).seconds
    output = bench.fairseq(
        *("generate", corpora.fairseq_data(bench, job), "--gen-subset", "valid", "--remove-bpe"),
        *("--path", folder / "checkpoint_last.pt", "--max-tokens", 2048),
    ).output
    shutil.rmtree(folder)
    rows = (line.split("\t") for line in output.splitlines() if line.startswith("D-"))
    hypotheses = [row[2] for row in sorted(rows, key=lambda row: int(row[0][2:]))]
    references = read_lines(bench.data / "multi30k/data/task1/tok/val.lc.norm.tok.de")
    return seconds, multi_bleu(hypotheses, list(references))
