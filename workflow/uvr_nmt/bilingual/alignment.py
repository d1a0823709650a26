"""Bringing two languages' word vectors into one space, and judging whether that worked."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uvr_nmt.bilingual import ALIGNED_VECTORS, ALIGNMENT_REPORT, DICTIONARY
from uvr_nmt.bilingual.csls import csls_nearest, mutual_pairs, unit
from uvr_nmt.bilingual.maps import (
    least_squares,
    normalise,
    procrustes,
    reweighted,
    self_learn,
    similarity_seed,
)
from uvr_nmt.bilingual.vectors import WordVectors, read_dictionary
from uvr_nmt.errors import UserError
from uvr_nmt.settings import Alignment
from uvr_nmt.util.atomic import write_json, write_lines
from uvr_nmt.util.progress import progress

FEWEST_WORDS, FEWEST_SEEDS = 50, 5
# Two runs that fail end in different places, and two that succeed in the same one.
AGREEMENT, COMPARED_WORDS = 0.5, 500
LISTED_WORDS = 20_000  # in the induced dictionary
# A map that is fitted to a dictionary must find this share of the pairs that are held out in turn.
LEAST_PRECISION, FOLDS = 0.2, 10

log = logging.getLogger(__name__)


class Run(NamedTuple):
    start: str
    pairs: np.ndarray
    objective: float


@dataclass(frozen=True)
class Aligned:
    source: WordVectors
    target: WordVectors
    report: dict[str, Any]

    def save(self, folder: Path) -> None:
        self.source.save(folder / ALIGNED_VECTORS[0])
        self.target.save(folder / ALIGNED_VECTORS[1])
        x, z = self.source.matrix[:LISTED_WORDS], self.target.matrix[:LISTED_WORDS]
        pairs = zip(self.source.words, csls_nearest(x, z)[1][:, 0], strict=False)
        write_lines(folder / DICTIONARY, (f"{a}\t{self.target.words[b]}" for a, b in pairs))
        write_json(folder / ALIGNMENT_REPORT, self.report)

    def check(self) -> None:
        report = self.report
        if not report["failed"]:
            return
        if "agreement" in report:
            cause = f"two attempts agree on only {report['agreement']:.0%} of frequent words"
        else:
            cause = (
                f"it finds only {report['held_out_precision']:.0f}% of pairs that it was not given"
            )
        remedy = "a small dictionary to start from"
        if report["given_pairs"]:
            remedy = "more pairs of frequent words" + ", or self-learning" * (
                "agreement" not in report
            )
        raise UserError(
            f"the alignment of the two languages' word vectors failed: {cause}. "
            f"Try more text, text on like subjects in both languages, or {remedy}."
        )


def align(
    source: WordVectors,
    target: WordVectors,
    settings: Alignment,
    dictionary: Path | None,
    seed: int,
) -> Aligned:
    widths = source.matrix.shape[1], target.matrix.shape[1]
    if widths[0] != widths[1]:
        raise UserError("the source's vectors have width {}, but the target's {}".format(*widths))
    if min(len(source.words), len(target.words)) < FEWEST_WORDS:
        raise UserError(f"alignment needs vectors of at least {FEWEST_WORDS} words on each side")
    x, z = normalise(source.matrix), normalise(target.matrix)
    few_x, few_z = x[: settings.words], z[: settings.words]
    random, method = np.random.default_rng(seed), settings.method
    given = _rows(source, target, dictionary) if dictionary else None
    report: dict[str, Any] = {"method": method, "given_pairs": 0 if given is None else len(given)}

    if method in ("least-squares", "procrustes"):
        if given is None:
            raise UserError(f"alignment by {method} needs a dictionary")
        fit = least_squares if method == "least-squares" else procrustes
        precision = _cross_validate(fit, x, z, given)
        report |= {"held_out_precision": 100 * precision, "failed": precision < LEAST_PRECISION}
        x = unit(x @ fit(x, z, given))
    elif method == "gan":
        from uvr_nmt.bilingual import gan

        with progress("adversarial steps", settings.gan_steps) as on_step:
            mapping = gan.adversarial_map(few_x, few_z, settings.gan_steps, seed, on_step)
        mapping = gan.refine(few_x, few_z, mapping)
        x, few_x = x @ mapping, few_x @ mapping
        # A second adversary would double the time, so self-learning gives the second opinion.
        own = Run("the adversary", mutual_pairs(few_x, few_z), gan.mean_cosine(few_x, few_z))
        other, _ = _best_run(few_x, few_z, _seeds(source, target, few_x, few_z, random), random)
        report |= _verdict(own, _agreement(few_x, few_z, own, other))
    else:
        if given is None:
            seeds = _seeds(source, target, few_x, few_z, random)
        else:
            first = mutual_pairs(few_x @ procrustes(x, z, given), few_z)
            seeds = iter([("the dictionary", half) for half in _halves(first, random)])
        best, agreement = _best_run(few_x, few_z, seeds, random)
        report |= _verdict(best, agreement)
        x, z = reweighted(x, z, best.pairs)
    return Aligned(WordVectors(source.words, x), WordVectors(target.words, z), report)


def evaluate(aligned: Aligned, dictionary: Path) -> dict[str, float]:
    """Precision at 1 over the source words that can be tested, and their share. Both in percent."""
    answers = defaultdict(set)
    for row, column in _rows(aligned.source, aligned.target, dictionary, fewest=1).tolist():
        answers[row].add(column)
    rows = np.array(list(answers))
    found = csls_nearest(aligned.source.matrix, aligned.target.matrix, rows=rows)[1][:, 0].tolist()
    right = sum(column in answers[row] for row, column in zip(answers, found, strict=True))
    listed = len({word for word, _ in read_dictionary(dictionary)})
    return {
        "precision_at_1": 100 * right / len(rows),
        "coverage": 100 * len(rows) / listed,
        "words_tested": len(rows),
    }


def _cross_validate(fit: Callable, x: np.ndarray, z: np.ndarray, pairs: np.ndarray) -> float:
    """Precision at 1. A word's several translations are held out together."""
    words, answers, right = np.unique(pairs[:, 0]), set(map(tuple, pairs.tolist())), []
    for fold in range(min(FOLDS, len(words))):
        held_out = words[fold::FOLDS]
        mapping = fit(x, z, pairs[~np.isin(pairs[:, 0], held_out)])
        tested = held_out[:: 1 + len(words) // COMPARED_WORDS]
        mapped = unit(
            np.concatenate([x[tested], x[:COMPARED_WORDS]]) @ mapping
        )  # the rest find hubs
        found = csls_nearest(mapped, z, rows=slice(len(tested)))[1][:, 0]
        right += [pair in answers for pair in zip(tested.tolist(), found.tolist(), strict=True)]
    return float(np.mean(right))


def _best_run(
    x: np.ndarray,
    z: np.ndarray,
    seeds: Iterator[tuple[str, np.ndarray]],
    random: np.random.Generator,
) -> tuple[Run, float]:
    """Self-learn from each seed until two runs agree. Return the best run, and its agreement."""
    runs: list[Run] = []
    for start, pairs in seeds:
        runs.append(Run(start, *self_learn(x, z, pairs, random)))
        best, *others = sorted(runs, key=lambda run: -run.objective)
        agreement = max((_agreement(x, z, best, other) for other in others), default=0)
        log.info(f"from {start}: mean cosine {runs[-1].objective:.3f}, agreement {agreement:.0%}")
        if agreement >= AGREEMENT:
            break
    return best, agreement


def _seeds(
    source: WordVectors,
    target: WordVectors,
    x: np.ndarray,
    z: np.ndarray,
    random: np.random.Generator,
) -> Iterator[tuple[str, np.ndarray]]:
    """Seed dictionaries with no pair in common, so that agreement between runs means something."""
    columns = {word: i for i, word in enumerate(target.words[: len(z)])}
    same = np.array([(i, columns[w]) for i, w in enumerate(source.words[: len(x)]) if w in columns])
    for words in (len(x), len(x) // 2, len(x) // 4, len(x) // 8):
        if len(same) >= 2 * FEWEST_SEEDS:
            yield from (("words spelled alike", half) for half in _halves(same, random))
        yield "similarities", similarity_seed(x, z, max(FEWEST_WORDS, words))


def _halves(pairs: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(random.permutation(pairs), 2)


def _agreement(x: np.ndarray, z: np.ndarray, *runs: Run) -> float:
    judged = slice(COMPARED_WORDS)
    a, b = (csls_nearest(x @ procrustes(x, z, run.pairs), z, rows=judged)[1] for run in runs)
    return float(np.mean(a == b))


def _verdict(run: Run, agreement: float) -> dict[str, Any]:
    figures = {"mean_cosine": run.objective, "agreement": agreement}
    return {"start": run.start, **figures, "failed": agreement < AGREEMENT}


def _rows(
    source: WordVectors, target: WordVectors, dictionary: Path, fewest: int = FEWEST_SEEDS
) -> np.ndarray:
    rows, columns = ({word: i for i, word in enumerate(side.words)} for side in (source, target))
    pairs = [
        (rows[a], columns[b]) for a, b in read_dictionary(dictionary) if a in rows and b in columns
    ]
    if len(pairs) < fewest:
        raise UserError(
            f"{dictionary}: only {len(pairs)} of its pairs have vectors. "
            "Is the source language in its first column?"
        )
    return np.array(pairs)
