"""Reading all of a corpus before any long work."""

import logging
from pathlib import Path

from uvr_nmt.atomic import write_json
from uvr_nmt.corpora.language import looks_swapped
from uvr_nmt.corpora.parallel import ParallelText, sentence_hash
from uvr_nmt.errors import UserError

SAMPLE = 2000  # sentences, spread over a split, that images are retrieved for
MOST_IDENTICAL = 0.9  # of the pairs

log = logging.getLogger(__name__)


def check(
    out: Path,
    train: ParallelText,
    held_out: dict[str, ParallelText],
    table: Path | None,
    keep_overlap: bool,
) -> None:
    """Count pairs, training pairs that repeat a held-out sentence, and sentences with images."""
    report: dict[str, dict[str, float]] = {}
    owners: dict[int, set[str]] = {}  # by hash
    problems = []
    for name, text in {**held_out, "train": train}.items():
        figures = report[name] = {"pairs": 0}
        sample, stride = [], 1
        try:
            for number, (source, targets, _) in enumerate(text.pairs()):
                figures["pairs"] += 1
                keys = [sentence_hash(s) for s in (source, *targets) if s.strip()]
                if text is train:
                    for owner in set().union(*(owners.get(key, ()) for key in keys)):
                        report[owner]["repeated"] = report[owner].get("repeated", 0) + 1
                else:
                    for key in keys:
                        owners.setdefault(key, set()).add(name)
                if number % stride == 0:
                    sample.append((source, targets[0]))
                    if len(sample) == 2 * SAMPLE:
                        sample, stride = sample[::2], 2 * stride
            if not sample:
                raise UserError(f"{text} {'are' if text.source else 'is'} empty")
            _check_sides(text, sample)
        except UserError as error:
            problems.append(str(error))
            continue
        if table:
            figures["share_with_images"] = _share_with_images(table, [s for s, _ in sample])
    if problems:
        raise UserError("\n".join(dict.fromkeys(problems)))
    for name in ("train", *held_out):
        _tell(name, report[name], keep_overlap)
    write_json(out / "check.json", report)


def _check_sides(text: ParallelText, pairs: list[tuple[str, str]]) -> None:
    same = sum(source == target for source, target in pairs)
    if same > MOST_IDENTICAL * len(pairs):
        raise UserError(f"{text}: the source and the target are the same text")
    if looks_swapped(list(zip(*pairs, strict=True)), text.languages):
        source, target = text.languages
        raise UserError(
            f"{text}: the sides look swapped. The source should be `{source}` and the target "
            f"`{target}`, but their commonest words say the opposite."
        )


def _share_with_images(table: Path, sentences: list[str]) -> float:
    from uvr_nmt.visual.retrieval import Retriever

    found = Retriever.load(table, m=1).find(sentences)
    return sum(bool(each.images) for each in found) / len(found)


def _tell(name: str, figures: dict[str, float], keep_overlap: bool) -> None:
    share = figures.get("share_with_images")
    images = "" if share is None else f", {share:.0%} of which get images"
    log.info(f"{name}: {figures['pairs']:,} pairs{images}")
    if repeated := figures.get("repeated"):
        fate = "are kept, which flatters its score" if keep_overlap else "are dropped"
        log.warning(f"{name}: {repeated:,} training pairs repeat one of its sentences, and {fate}")
