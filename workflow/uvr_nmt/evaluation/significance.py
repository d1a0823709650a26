"""Whether one system's score differs from another's by more than the choice of sentences explains.

Both tests read each sentence's statistics for BLEU or chrF. Those of several seeds may be added up,
sentence by sentence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

RESAMPLES, SEED = 1000, 12345  # sacreBLEU's

Metric = Callable[[np.ndarray], float]  # of the statistics, summed over the sentences


@dataclass(frozen=True)
class Significance:
    better: int  # sentences
    worse: int
    sign_test_p: float
    bootstrap_p: float
    mark: str  # + or ++, if both tests find a gain at p < 0.05 or p < 0.01


def compare(system: np.ndarray, baseline: np.ndarray, metric: Metric) -> Significance:
    better, worse = wins_and_losses(system, baseline, metric)
    p = sign_test(better, worse), paired_bootstrap(system, baseline, metric)
    gains = better > worse and metric(system.sum(0)) > metric(baseline.sum(0))
    return Significance(better, worse, *p, "+" * gains * ((max(p) < 0.05) + (max(p) < 0.01)))


def wins_and_losses(system: np.ndarray, baseline: np.ndarray, metric: Metric) -> tuple[int, int]:
    """How many sentences raise and lower the baseline's corpus score, each swapped in alone.

    That is how Collins et al. (2005) judge a sentence, which has no sound BLEU of its own.
    """
    total = baseline.sum(0)
    swapped = np.array([metric(total + change) for change in system - baseline])
    before = metric(total)
    return int((swapped > before).sum()), int((swapped < before).sum())


def sign_test(better: int, worse: int) -> float:
    """The two-sided p-value. Ties are left out."""
    from scipy.stats import binomtest

    return float(binomtest(better, better + worse).pvalue) if better + worse else 1.0


def paired_bootstrap(system: np.ndarray, baseline: np.ndarray, metric: Metric) -> float:
    """The p-value of `sacrebleu --paired-bs`, from the same resamples.

    Here a tie counts against the difference, so equal systems get 1, where sacreBLEU gives 0.001.
    """
    random, sentences = np.random.default_rng(SEED), len(system)
    both = np.stack([system, baseline])

    def gap(counts: np.ndarray) -> float:
        ours, theirs = counts @ both
        return abs(metric(ours) - metric(theirs))

    draws = (random.choice(sentences, sentences) for _ in range(RESAMPLES))
    gaps = np.array([gap(np.bincount(drawn, minlength=sentences)) for drawn in draws])
    as_large = np.count_nonzero(gaps - gaps.mean() >= gap(np.ones(sentences, np.int64)))
    return (int(as_large) + 1) / (RESAMPLES + 1)
