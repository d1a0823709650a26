"""Finding bad text before anything trains on it."""

import logging
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from uvr_nmt.corpora.language import likelier_language, looks_swapped, words_of
from uvr_nmt.corpora.monolingual import OneSide, TextFiles
from uvr_nmt.corpora.parallel import ParallelText, sentence_hash
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stage import CHECKS_TEXT, Cost, Output, Rule, Stage
from uvr_nmt.util.atomic import write_json

CHECKED_SAMPLE = 2000  # lines
MOST_IDENTICAL = 0.9  # of the pairs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checking(Stage):
    """Every training waits for all of these."""

    report = Output("check.json")


@dataclass(frozen=True)
class Check(Checking):
    """Read a whole corpus, and report overlap and the share that gets images."""

    rule = Rule("check", Cost(2000, 0.3), priority=CHECKS_TEXT)

    train: ParallelText
    held_out: dict[str, ParallelText]
    table: Path | None
    keep_overlap: bool

    def run(self) -> None:
        report: dict[str, dict[str, float]] = {}
        owners: dict[int, set[str]] = {}  # the dev and test sets that have each sentence
        problems = []
        for name, text in {**self.held_out, "train": self.train}.items():
            figures = report[name] = {"pairs": 0}
            sample, stride = [], 1
            try:
                for number, (source, targets, _) in enumerate(text.pairs()):
                    figures["pairs"] += 1
                    keys = [sentence_hash(s) for s in (source, *targets) if s.strip()]
                    if text is self.train:
                        for owner in set().union(*(owners.get(key, ()) for key in keys)):
                            report[owner]["repeated"] = report[owner].get("repeated", 0) + 1
                    else:
                        for key in keys:
                            owners.setdefault(key, set()).add(name)
                    if number % stride == 0:
                        sample.append((source, targets[0]))
                        if len(sample) == 2 * CHECKED_SAMPLE:
                            sample, stride = sample[::2], 2 * stride
                _check_sides(text, sample)
            except UserError as error:
                problems.append(str(error))
                continue
            if self.table:
                figures["share_with_images"] = _share_with_images(self.table, sample)
        if problems:
            raise UserError("\n".join(dict.fromkeys(problems)))
        for name in ("train", *self.held_out):
            self._tell(name, report[name])
        write_json(self.report, report)

    def _tell(self, name: str, figures: dict[str, float]) -> None:
        share = figures.get("share_with_images")
        images = "" if share is None else f", {share:.0%} of which get images"
        log.info(f"{name}: {figures['pairs']:,} pairs{images}")
        if count := figures.get("repeated"):
            fate = "are kept, which flatters its score" if self.keep_overlap else "are dropped"
            log.warning(f"{name}: {count:,} training pairs repeat one of its sentences, and {fate}")


def _check_sides(text: ParallelText, pairs: list[tuple[str, str]]) -> None:
    if sum(source == target for source, target in pairs) > MOST_IDENTICAL * len(pairs):
        raise UserError(f"{text}: the source and the target are the same text")
    if looks_swapped(list(zip(*pairs, strict=True)), text.languages):
        source, target = text.languages
        raise UserError(
            f"{text}: the sides look swapped. The source should be `{source}` and the target "
            f"`{target}`, but their commonest words say the opposite."
        )


def _share_with_images(table: Path, pairs: list[tuple[str, str]]) -> float:
    from uvr_nmt.vision.retrieval import Retriever

    found = Retriever.load(table, m=1).find([source for source, _ in pairs])
    return sum(bool(each.images) for each in found) / len(found)


@dataclass(frozen=True)
class CheckLanguages(Checking):
    """Check that the text beside a corpus's pairs is in the languages that it is given as."""

    rule = Rule("check_languages", priority=CHECKS_TEXT)

    train: ParallelText | None
    texts: list[TextFiles]  # each of one file
    related: list[ParallelText]
    word_list: ParallelText | None

    def run(self) -> None:
        # The pairs show what their languages look like, even those that have no stop-word list.
        known: dict[str, frozenset[str]] = {}
        for side in (OneSide(self.train, side) for side in (0, 1)) if self.train else ():
            known[side.language] = frozenset(words_of(_sample(side)))
        sides = [OneSide(text, side) for text in self.related for side in (0, 1)]
        texts: list[TextFiles | OneSide] = [*self.texts, *sides]
        problems, words = [], dict(known)
        for text in texts:
            if not (sample := _sample(text)):
                problems.append(f"{text}: is empty")
            # A related language may well look like one of the corpus's own.
            elif other := likelier_language(
                sample, text.language, known if text.language in known else {}
            ):
                problems.append(f"{text}: the text looks like `{other}`, not `{text.language}`")
            else:
                words[text.language] = words.get(text.language, frozenset()).union(words_of(sample))
        if problems:
            raise UserError("\n".join(problems))
        for pairs in self.related:
            first = islice(pairs.pairs(), CHECKED_SAMPLE)
            _check_sides(pairs, [(pair.source, pair.targets[0]) for pair in first])
        if self.word_list:
            _check_word_list(self.word_list, words)
        write_json(self.report, {"files": len(texts) + bool(self.word_list)})


def _sample(text: TextFiles | OneSide) -> list[str]:
    return list(islice(filter(str.strip, text.sentences()), CHECKED_SAMPLE))


def _check_word_list(text: ParallelText, known: dict[str, frozenset[str]]) -> None:
    columns = [set(words_of(OneSide(text, side).sentences())) for side in (0, 1)]
    source, target = (known.get(language, frozenset()) for language in text.languages)
    right = len(columns[0] & source) + len(columns[1] & target)
    if len(columns[0] & target) + len(columns[1] & source) > 2 * right + 2:
        raise UserError(
            f"{text}: the columns look swapped. The first should be `{text.languages[0]}`, "
            "unless a header names their languages."
        )
