"""Choosing a length penalty on a dev set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.search import Hypothesis
from uvr_nmt.decoding.translate import Request
from uvr_nmt.evaluation.scores import as_scored, chrf
from uvr_nmt.settings import Decoding
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.translation.loaded_model import OwnImages
from uvr_nmt.translation.translator import Translator

PENALTIES = 1.0, 0.6, 1.3, 1.7, 2.5  # of equals, the earlier is chosen
LONGEST = 1.02  # of the references' length


class Trial(NamedTuple):
    length_penalty: float
    chrf: float
    length_ratio: float  # in characters


def try_penalties(
    translator: Translator,
    sources: Sequence[str],
    references: Sequence[Sequence[str]],
    images: OwnImages | None,
    settings: Decoding,
) -> list[Trial]:
    """A penalty only ranks the hypotheses that a search finishes, so one search serves all."""
    engine, finished = translator.engine, list[list[Hypothesis]]()

    def rank(members: Sequence[Member], ids: Sequences, request: Request) -> list[list[Hypothesis]]:
        if not finished:
            unpenalised = replace(request, settings=replace(settings, length_penalty=0))
            finished.extend(engine(members, ids, unpenalised))
        penalty = request.length_penalty
        return [[max(x, key=lambda h: h.score / (len(h.tokens) + 1) ** penalty)] for x in finished]

    ranking, target = Translator(translator.models, rank), translator.target
    scoring = target.settings.lowercase, target.language
    wanted = [as_scored(lines, *scoring) for lines in references]
    length = max(1, sum(len(line) for lines in wanted for line in lines)) / len(wanted)
    trials = []
    for penalty in PENALTIES:
        found = ranking.search(sources, images, replace(settings, length_penalty=penalty))
        lines = as_scored([best.text for (best,) in found], *scoring)
        trials.append(Trial(penalty, chrf(lines, *wanted), sum(map(len, lines)) / length))
    return trials


def best_trial(trials: Sequence[Trial]) -> Trial:
    """chrF rewards recall, and would go on rising as translations grew too long."""
    limit = max(LONGEST, min(trial.length_ratio for trial in trials))
    return max((x for x in trials if x.length_ratio <= limit), key=lambda trial: trial.chrf)
