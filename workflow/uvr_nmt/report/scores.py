"""Tables of scores: the mean and spread over seeds, significance, and the paper's figure."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean, stdev
from typing import Any

import numpy as np

from uvr_nmt.evaluation.published import PAPER_PHOTOS
from uvr_nmt.evaluation.scores import bleu_of, chrf_of
from uvr_nmt.evaluation.significance import compare
from uvr_nmt.report.study import Experiment, Result, System
from uvr_nmt.report.tables import Column, Row, Table, figure, label, number

# In a TSV the marks are levels, because a spreadsheet would take `+` for a formula.
LEVELS = {"": None, "+": 0.05, "++": 0.01}
MARKS = {level: mark for mark, level in LEVELS.items()}
COMPARISON: tuple[str, ...] = (
    "against",
    "difference",
    "better",
    "worse",
    "sign_test_p",
    "bootstrap_p",
    "level",
)
COMPARISON += "chrf_difference", "chrf_sign_test_p", "chrf_bootstrap_p", "chrf_level"


def score_table(experiments: Sequence[Experiment]) -> Table:
    """One table for the experiments that share a name and a corpus."""
    first = experiments[0]
    rows = {
        (row["test_set"], row["direction"], row["system"], row["against"], row["seeds"]): row
        for experiment in experiments
        for row in score_rows(experiment)
    }
    # A second baseline needs no bare row if it is itself compared with the first.
    compared = {(*key[:3], None, key[4]) for key in rows if key[3]}
    rows = {key: row for key, row in rows.items() if key not in compared}
    tests = list(dict.fromkeys(key[:2] for key in rows))
    ordered = [rows[key] for key in sorted(rows, key=lambda key: tests.index(key[:2]))]
    both_ways = len({direction for _, direction in tests}) > 1
    columns = [
        Column("Test set", lambda r: r["test_set"] + f", {r['direction']}" * both_ways, "label"),
        label("System", "system"),
        figure("Seeds", "seeds", "d"),
        Column("bleu_tok", _score, "score"),
        label("Note", "note", "note"),
        Column("The paper", _published, "paper"),
        label("Unlike the paper", "unlike_paper", "note"),
        label("Against", "against"),
        figure("Δ", "difference", "+.2f"),
        Column("Sign test p", _sign_test),
        Column("Bootstrap p", lambda row: _p(row["bootstrap_p"])),
        figure("bleu", "bleu", ".2f"),
        Column("chrf", lambda r: f"{r['chrf']:.2f} {MARKS[r['chrf_level']]}".rstrip()),
        figure("Δ chrf", "chrf_difference", "+.2f"),
        figure("chrf++", "chrfpp", ".2f"),
        Column("Parameters", lambda row: number(row["parameters"] or None, ",")),
    ]
    title = next((each.title for each in experiments if each.title), first.name.capitalize())
    return Table(f"{first.name}-{first.corpus}", f"{title} ({first.corpus})", ordered, columns)


def score_rows(experiment: Experiment) -> Iterator[Row]:
    for test in experiment.tests:
        test_set, direction, probe = test
        for system in experiment.systems:
            if not (results := system.on(test)):
                continue
            if probe == "wrong_images":  # compare it with the same model on the right images
                against = "right images", system.on((test_set, direction, None))
            else:
                base = experiment.base
                against = base.name, [] if system is base else base.on(test)
            first, scores = results[0], [each.figures["bleu_tok"] for each in results]
            paper = first.published
            yield {
                "corpus": experiment.corpus,
                "test_set": f"{test_set}+{probe}" if probe else test_set,
                "direction": direction,
                "system": system.name,
                "seeds": len(results),
                "sentences": mean(results, "sentences"),
                "bleu_tok": fmean(scores),
                "bleu_tok_sd": stdev(scores) if len(scores) > 1 else None,
                "bleu": mean(results, "bleu"),
                "chrf": mean(results, "chrf"),
                "chrfpp": mean(results, "chrfpp"),
                **_comparison(results, *against),
                "paper": paper and float(paper.score.rstrip("+")),
                "paper_level": paper and LEVELS[paper.score.lstrip("0123456789.")],
                "paper_difference": paper and paper.gain,
                "paper_corpus": paper and paper.elsewhere,
                "unlike_paper": ", ".join(_differences(system)),
                "parameters": first.figures["parameters"],
                "signature": first.figures["signature"],
                "chrf_signature": first.figures["chrf_signature"],
                "precision": first.figures["precision"],
                "note": first.note,
            }


def mean(results: Sequence[Result], metric: str) -> float:
    return fmean(result.figures[metric] for result in results)


def _comparison(ours: list[Result], name: str, theirs: list[Result]) -> dict[str, Any]:
    if not theirs:
        return dict.fromkeys(COMPARISON)

    def pooled(file: str) -> np.ndarray:
        """Each sentence is one trial, however many seeds translated it."""
        return np.array([sum(np.load(x.score / file) for x in side) for side in (ours, theirs)])

    words, characters = pooled("statistics.npy"), pooled("chrf_statistics.npy")
    scored, theirs_scored = words[..., 1] > 0  # by the length of the reference
    if not np.array_equal(scored, theirs_scored):  # they were scored on different sentences
        return dict.fromkeys(COMPARISON)
    bleu = compare(words[0, scored], words[1, scored], partial(bleu_of, smoothing="none"))
    chrf = compare(characters[0, scored], characters[1, scored], chrf_of)
    values = (
        *(name, mean(ours, "bleu_tok") - mean(theirs, "bleu_tok"), bleu.better, bleu.worse),
        *(bleu.sign_test_p, bleu.bootstrap_p, LEVELS[bleu.mark]),
        mean(ours, "chrf") - mean(theirs, "chrf"),
        *(chrf.sign_test_p, chrf.bootstrap_p, LEVELS[chrf.mark]),
    )
    return dict(zip(COMPARISON, values, strict=True))


def _differences(system: System) -> list[str]:
    """How many photos there were is known only after the run."""
    photos = system.runs[0].seen.get("photos", PAPER_PHOTOS)
    few = photos < PAPER_PHOTOS and "other photos" not in system.differences
    return system.differences + [f"{photos:,} of {PAPER_PHOTOS:,} photos"] * few


def _score(row: Row) -> str:
    spread = "" if row["bleu_tok_sd"] is None else f" ± {row['bleu_tok_sd']:.2f}"
    return f"{row['bleu_tok']:.2f}{spread} {MARKS[row['level']]}".rstrip()


def _published(row: Row) -> str:
    if row["paper"] is None:
        return ""
    gain, corpus = number(row["paper_difference"], "+.2f"), row["paper_corpus"]
    aside = f" ({gain}{f' on {corpus}' if corpus else ''})" if gain else ""
    return f"{row['paper']:.2f}{MARKS[row['paper_level']]}{aside}"


def _sign_test(row: Row) -> str:
    return f"{_p(row['sign_test_p'])} ({row['better']}:{row['worse']})" if row["against"] else ""


def _p(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, ".3f")
