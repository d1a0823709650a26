"""Model folders as an object: raw text in, raw text out."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import (
    Engine,
    Request,
    Translation,
    Vocabularies,
    score_ids,
    translate_ids,
    translate_sentences,
)
from uvr_nmt.errors import LineError, UserError
from uvr_nmt.settings import MAX_BEAM, MAX_PENALTY, Decoding, SearchPrecision
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.special import PLACEHOLDERS, TAG
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.text.vocabulary import fill_unknown
from uvr_nmt.translation.glossary import Glossary
from uvr_nmt.translation.loaded_model import LoadedModel, OwnImages
from uvr_nmt.translation.preparing import LINE_BREAK, Preparer, Sentence, StandIns
from uvr_nmt.translation.restoring import restore
from uvr_nmt.util.devices import pick_device

LONGEST_PAIR = 1024  # subwords on either side of a pair that is scored
LONGEST_STRETCH = 20_000  # characters between spaces, in a language that seldom has any
ENDLESS = re.compile(rf"(?<!\S)\S{{{LONGEST_STRETCH + 1}}}")
FULL_WIDTH_ENDS = tuple("。！？」』）")  # no space follows these

Folder = str | PathLike[str]
Terms = Glossary | Mapping[str, str] | str | PathLike[str]


class Output(NamedTuple):
    text: str
    score: float  # the mean over the line's sentences
    tokens: str  # as the model wrote them


class PairScore(NamedTuple):
    log_probability: float  # in nats
    tokens: int  # of the target, with its end token


class Translator:
    """Translates with a trained model, or with several as an ensemble.

    >>> translator = Translator.load("results/multi30k/models/multi30k-en-de/vr/seed1")
    >>> translator.translate(["A dog runs through the snow."])
    """

    def __init__(self, models: Sequence[LoadedModel], engine: Engine = translate_ids) -> None:
        self.models, self.engine = models, engine
        first = models[0]
        for other in models[1:]:
            if _text_handling(other) != _text_handling(first):
                raise UserError(
                    f"{other.folder} and {first.folder} cannot be an ensemble, "
                    "for they differ in languages, tokenising or vocabulary"
                )
        self.source_language, self.target_language = source, target = first.direction
        self.source, self.target = (
            Tokeniser(code, first.manifest.languages[code].tokenising) for code in first.direction
        )
        self.vocabularies = Vocabularies(
            first.vocabularies[source],
            first.vocabularies[target],
            first.manifest.longest_source,
            separator="" if is_unspaced(target) else " ",
        )
        self._start_token = first.manifest.languages[target].start_token
        self.preparer = Preparer(self.source, first.profile, self._stand_ins())

    @classmethod
    def load(
        cls,
        folder: Folder | Sequence[Folder],
        device: str = "auto",
        precision: SearchPrecision | None = None,
        to: str | None = None,
    ) -> Self:
        """Open a model folder, or a list of them.

        `precision` overrides that of the run that made it. `to` is the language to translate into,
        for a model that has both directions.
        """
        folders = [folder] if isinstance(folder, str | PathLike) else folder
        if not folders:
            raise UserError("no model folder was given")
        return cls([LoadedModel(Path(f), pick_device(device), precision, to) for f in folders])

    def translate(
        self,
        sentences: Sequence[str],
        images: OwnImages | None = None,
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        glossary: Terms | None = None,
    ) -> list[str]:
        """One translation for each line, in order. A line may hold several sentences.

        An `mmt` model needs `images`: each line's photo (a path, or None if it has none), or an
        array with one row of features for each line. `glossary` gives terms the translations that
        they must have. It is a mapping, or the path of a file with one pair a line.
        """
        settings = self._settings(beam, length_penalty)
        return [best.text for (best,) in self.search(sentences, images, settings, None, glossary)]

    def n_best(
        self,
        sentences: Sequence[str],
        n: int,
        images: OwnImages | None = None,
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        glossary: Terms | None = None,
    ) -> list[list[Translation]]:
        """Up to `n` translations of each line, best first. The beam is at least `n`."""
        if n < 1:
            raise UserError(f"an n-best list needs n of at least 1, not {n}")
        settings = self._settings(beam, length_penalty, at_least=n)
        found = self.search(sentences, images, settings, n, glossary)
        return [[Translation(each.text, each.score) for each in best] for best in found]

    def score(
        self, sources: Sequence[str], targets: Sequence[str], images: OwnImages | None = None
    ) -> list[PairScore]:
        """How likely the model finds each target as the translation of its source."""
        if len(_checked(sources)) != len(_checked(targets)):
            raise UserError(f"{len(targets):,} targets were given for {len(sources):,} sources")
        tokenised = list(map(self.source.tokenise, sources))
        source_ids = list(map(self.vocabularies.source.encode, tokenised))
        target_ids = [self.vocabularies.target.encode(self.target.tokenise(t)) for t in targets]
        for number, pair in enumerate(zip(source_ids, target_ids, strict=True), 1):
            if max(map(len, pair)) > LONGEST_PAIR:
                raise UserError(f"pair {number}: longer than the limit of {LONGEST_PAIR} subwords")
        sides = Sequences.of(source_ids), Sequences.of(target_ids)
        totals = score_ids(self.members(tokenised, images), *sides, self._start_token)
        return [PairScore(x, len(ids)) for x, ids in zip(totals.tolist(), target_ids, strict=True)]

    def search(
        self,
        lines: Sequence[str],
        images: OwnImages | None,
        settings: Decoding,
        n_best: int | None = None,
        glossary: Terms | None = None,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> list[list[Output]]:
        """Each raw line's translations. Scores are right only if `n_best` is given."""
        terms = None if glossary is None else self.glossary(glossary)
        if terms and not settings.safeguards:
            raise UserError(
                f"{self.models[0].folder}: a glossary needs `decoding.safeguards`, which this "
                "model's run had off. Run it again with that on, which retrains nothing."
            )
        prepared = []
        for number, line in enumerate(_checked(lines), 1):
            if not self.preparer.spaced and ENDLESS.search(line):
                raise LineError(number, f"has over {LONGEST_STRETCH:,} characters with no space")
            prepared.append(
                self.preparer.sentences(line, terms) if settings.safeguards else [Sentence(line)]
            )
        asked = [[s.text for s in sentences if s.text] for sentences in prepared]
        tokenised = list(map(self.source.tokenise, chain(*asked)))
        members = self.members(tokenised, images, list(map(len, asked)))
        source, closed = self.vocabularies.source, self.vocabularies.target.is_closed
        request = Request(settings, self._start_token, closed, n_best is not None, on_progress)
        ids = list(map(source.encode, tokenised))
        found = translate_sentences(
            members, self.vocabularies, ids, request, n_best or 1, self.engine
        )
        if closed:
            found = [
                [x._replace(text=fill_unknown(x.text, line, source.unknown(line))) for x in best]
                for best, line in zip(found, tokenised, strict=True)
            ]
        waiting = iter(found)
        return [
            [
                self._rejoin(sentences, translations, settings.safeguards)
                for translations in (
                    zip(*islice(waiting, len(texts)), strict=False) if texts else [()]
                )
            ]
            for sentences, texts in zip(prepared, asked, strict=True)
        ]

    def glossary(self, terms: Terms) -> Glossary:
        """Read a glossary once, for use in many calls."""
        if isinstance(terms, Glossary):
            return terms
        if isinstance(terms, Mapping):
            return Glossary(terms, self.source_language)
        return Glossary.read(Path(terms), (self.source_language, self.target_language))

    def members(
        self, tokenised: list[str], images: OwnImages | None, lines: Sequence[int] | None = None
    ) -> list[Member]:
        """The models with their images. `lines` counts each line's sentences, if it is not one."""
        if images is not None and all(m.manifest.image_source != "own" for m in self.models):
            folder = self.models[0].folder
            raise UserError(f"{folder}: this model takes no photos. Only an mmt model does.")
        lines = [1] * len(tokenised) if lines is None else lines
        return [model.member(tokenised, images, lines) for model in self.models]

    def _rejoin(
        self, sentences: list[Sentence], translations: Sequence[Translation], checked: bool
    ) -> Output:
        """One line, from the tokenised translations of those sentences that have any."""
        parts: list[str] = []
        waiting = iter(translations)
        for sentence in sentences:
            if parts and not (sentence.follows_tag or parts[-1].endswith(FULL_WIDTH_ENDS)):
                parts.append(" ")
            text = self.target.detokenise(next(waiting).text) if sentence.text else ""
            text = LINE_BREAK.sub(" ", text)
            parts.append(restore(text, sentence, self.models[0].direction) if checked else text)
        score = sum(each.score for each in translations) / max(1, len(translations))
        return Output("".join(parts), score, " ".join(each.text for each in translations))

    def _stand_ins(self) -> StandIns:
        source, target, *_ = self.vocabularies
        if all(model.manifest.placeholders for model in self.models):
            return StandIns(tuple(PLACEHOLDERS), TAG)
        if target.is_closed:  # it reads each as UNK, and has learned to write that in turn
            return StandIns(tuple(PLACEHOLDERS))
        # Any model has learned to copy the numbers that it knows well. It may put the small ones in
        # words, or take them for an hour, so those stand only for other numbers.
        counts = source.whole_words()
        known = sorted(
            (str(n) for n in range(5, 100) if str(n) in counts), key=lambda n: -counts[n]
        )
        large = [number for number in known if int(number) > 24]
        return StandIns(tuple(large[: len(PLACEHOLDERS)]), numbers=tuple(known))

    def _settings(self, beam: int | None, penalty: float | None, at_least: int = 1) -> Decoding:
        manifest = self.models[0].manifest
        own = manifest.decoding
        beam = own.beam if beam is None else beam
        if beam < 1 or max(beam, at_least) > MAX_BEAM:
            raise UserError(f"the beam size must be from 1 to {MAX_BEAM}")
        penalty = own.length_penalty if penalty is None else penalty
        if penalty is None:
            penalty = manifest.length_penalties.get(self.target_language, 1.0)
        if not abs(penalty) <= MAX_PENALTY:  # which NaN is not either
            raise UserError(f"the length penalty must be from -{MAX_PENALTY} to {MAX_PENALTY}")
        return replace(own, beam=max(beam, at_least), length_penalty=penalty)


def _checked(sentences: Sequence[str]) -> Sequence[str]:
    if isinstance(sentences, str):
        raise TypeError("give a list of sentences, not one string")
    return sentences


def _text_handling(model: LoadedModel) -> list[object]:
    languages = model.manifest.languages
    return [(x, languages[x].tokenising, model.vocabularies[x].pieces) for x in model.direction]
