"""Translating a test set, and looking inside the model as it does."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uvr_nmt.pipeline.stage import Cost, DeviceStage, Output, Rule, Stage
from uvr_nmt.pipeline.stages.bilingual import Texts, as_tokens, open_lexicon
from uvr_nmt.pipeline.stages.training import PLUGIN, ImageFiles
from uvr_nmt.settings import Decoding
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.util.atomic import write_json, write_lines
from uvr_nmt.util.progress import progress
from uvr_nmt.util.reading import read_json, read_lines

if TYPE_CHECKING:
    from uvr_nmt.translation.translator import Translator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TuneLengthPenalty(DeviceStage):
    """Choose one direction's length penalty on the dev set."""

    rule = Rule("length_penalty", Cost(4000, 4, 30, 0.1), all_cores=True)
    result = Output("length_penalty.json")

    model: Path
    to: str
    sources: Path
    references: Path
    own_images: ImageFiles | None
    settings: Decoding

    def run(self) -> None:
        from uvr_nmt.translation.length_penalty import best_trial, try_penalties
        from uvr_nmt.translation.translator import Translator

        translator = Translator.load(self.model, self.device, self.settings.precision, self.to)
        references = list(zip(*map(json.loads, read_lines(self.references)), strict=True))
        images, lines = (
            self.own_images.open() if self.own_images else None,
            read_lines(self.sources),
        )
        trials = try_penalties(translator, list(lines), references, images, self.settings)
        best = best_trial(trials)
        write_json(self.result, best._asdict() | {"trials": [x._asdict() for x in trials]})
        log.info(
            f"into {self.to}: a length penalty of {best.length_penalty:g} gives a dev chrF of "
            f"{best.chrf:.2f}, at {best.length_ratio:.0%} of the references' length"
        )


@dataclass(frozen=True)
class Translation(Stage):
    """Translate one test set, as `uvr translate` would."""

    rule = Rule("translate", Cost(4000, 4, 30, 0.1), all_cores=True)
    tokens, hypotheses = Output("tokens.txt"), Output("hypotheses.txt")
    precision = Output("precision.txt")

    sources: Path
    to: str

    def _write(self, tokens: Iterable[str], hypotheses: Iterable[str], precision: str) -> None:
        write_lines(self.tokens, tokens)
        write_lines(self.hypotheses, hypotheses)
        write_lines(self.precision, [precision])


@dataclass(frozen=True)
class Translate(Translation, DeviceStage):
    model: Path
    own_images: ImageFiles | None
    wrong_images: bool
    settings: Decoding
    length_penalty: Path | None  # if it was tuned

    def run(self) -> None:
        from uvr_nmt.translation.inspection import with_wrong_images

        translator, lines = self._load(), list(read_lines(self.sources))
        images = self.own_images.open() if self.own_images else None
        if self.wrong_images:
            translator.engine = with_wrong_images(translator.engine)
        settings = self.settings
        if self.length_penalty:
            settings = replace(
                settings, length_penalty=read_json(self.length_penalty)["length_penalty"]
            )
        with progress(self.out.name, len(lines)) as report:
            found = translator.search(
                lines,
                images,
                settings,
                on_progress=lambda done: report(int(done * len(lines))),
            )
        # The papers score the model's own tokens, which Moses may not find again in the text.
        target = translator.target
        tokens = (
            x.tokens if target.detokenise(x.tokens) == x.text else target.tokenise(x.text)
            for (x,) in found
        )
        self._write(tokens, (best.text for (best,) in found), translator.models[0].precision)
        log.info(f"{len(lines):,} sentences, with a beam of {self.settings.beam}")

    def _load(self) -> "Translator":
        from uvr_nmt.translation.translator import Translator

        return Translator.load(self.model, self.device, self.settings.precision, self.to)


@dataclass(frozen=True)
class FairseqTranslate(Translate):
    other_code = PLUGIN, f"{PLUGIN}.decode"

    python: Path

    def _load(self) -> "Translator":
        from uvr_nmt.interop.fairseq import engine
        from uvr_nmt.translation.translator import Translator

        engine.check_gpu(self.python, self.device)
        translator = Translator.load(self.model, "cpu", "fp32", self.to)
        vocabularies = translator.models[0].vocabularies
        translator.engine = partial(engine.search, self.python, self.device, vocabularies)
        return translator


@dataclass(frozen=True)
class TranslateWords(Translation):
    """Word by word, or by the statistical teacher if its links are given."""

    texts: Texts
    lexicon: Path
    links: Path | None

    def run(self) -> None:
        from scipy import sparse

        from uvr_nmt.bilingual.teacher import Teacher

        languages, lexicons = open_lexicon(self.texts, self.lexicon)
        side = int(self.to == self.texts[0].language)
        source, target = (self.texts[i].segmenter() for i in (side, 1 - side))
        lines = [source.split(source.tokeniser.tokenise(x)) for x in read_lines(self.sources)]
        text = Sequences.of(list(map(languages[side].vocabulary.encode, lines)))
        if self.links:
            found = Teacher(languages, sparse.load_npz(self.links)).translate(side, text)
        else:
            found = lexicons[side].word_by_word(text)
        tokens = list(as_tokens(found, lines, self.texts, side))
        self._write(tokens, map(target.tokeniser.detokenise, tokens), "fp32")


@dataclass(frozen=True)
class Inspect(Stage):
    """Measure a model's retrieval and gates on one test set."""

    rule = Rule("inspect", Cost(4000, 4, 15, 0.1))
    inspection = Output("inspection.json")

    model: Path
    to: str
    sources: Path
    own_images: ImageFiles | None
    photo_names: Path | None  # of those

    def run(self) -> None:
        from uvr_nmt.translation.inspection import inspect_test_set
        from uvr_nmt.translation.translator import Translator

        translator, lines = (
            Translator.load(self.model, "cpu", "fp32", self.to),
            read_lines(self.sources),
        )
        images = self.own_images.open() if self.own_images else None
        names = read_lines(self.photo_names) if self.photo_names else ()
        write_json(self.inspection, found := inspect_test_set(translator, lines, images, names))
        log.info(f"{found['with_images']:.0%} of {found['sentences']:,} sentences have images")
