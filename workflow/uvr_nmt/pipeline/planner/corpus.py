"""Jobs that check and tokenise all the text that one system learns from and is scored on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from uvr_nmt.config import choose
from uvr_nmt.corpora.monolingual import Half, MonolingualText, OneSide, TextFiles
from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.planner.images import PhotoSet, plan_own_photos
from uvr_nmt.pipeline.planner.text import parallel_text, without_overlap
from uvr_nmt.pipeline.stage import files_in, key_of
from uvr_nmt.pipeline.stages.checks import Check, CheckLanguages
from uvr_nmt.pipeline.stages.corpus import (
    FEWEST_SENTENCES,
    Letters,
    Monolingual,
    Sample,
    Tokenise,
    TokenisedPairs,
)
from uvr_nmt.settings import Corpus, Recipe, Split
from uvr_nmt.text.tokenise import TokeniserSpec, learns_letters

Role = Literal["train", "dev", "test"]


class Part(NamedTuple):
    name: str
    split: Split
    text: ParallelText
    role: Role


class CorpusJobs:
    """Only the parts of a corpus that the system uses are set."""

    def __init__(
        self, plan: Plan, corpus: Corpus, recipe: Recipe, seed: int, with_photos: bool
    ) -> None:
        self.plan, self.corpus, self.recipe, self.seed = plan, corpus, recipe, seed
        self.with_photos = with_photos  # whether pairs that lack their photo are dropped
        self.languages = corpus.source, corpus.target
        self.pair = "-".join(self.languages)
        self.base = Manifest.load(recipe.start_from.expanduser()) if recipe.start_from else None
        train = None if recipe.learning == "unsupervised" else corpus.train
        self.training = self._part("train", train, "train") if train else None
        dev = corpus.dev or train
        self.dev = self._part("dev", dev, "dev") if dev else None
        self.tests = [self._part(name, split, "test") for name, split in corpus.tests.items()]
        self.monolingual = dict(self._monolingual())
        self.word_list: Part | None = None
        self.related: list[Part] = []
        if recipe.learning == "semi_supervised":
            if corpus.word_list:
                text = replace(parallel_text(plan, corpus, corpus.word_list), is_word_list=True)
                self.word_list = Part("words", corpus.word_list, text, "train")
            self.related = list(map(self._related, dict.fromkeys(corpus.related)))
        self._check_enough()
        others = (code for part in self.related for code in part.text.languages)
        self.tokenising = {
            x: self._tokenising(x) for x in dict.fromkeys([*self.languages, *others])
        }
        self._overlaps: dict[str, tuple[list[ParallelText], str | None]] = {}

    @property
    def validation(self) -> Part | None:
        """The pairs that choose the checkpoint. An unsupervised system's dev set is only scored."""
        return None if self.recipe.learning == "unsupervised" else self.dev

    def tokenise(self, part: Part, side: int = 0) -> Tokenise:
        """From that side, which for a dev or test set may be the target's."""
        text = replace(part.text, reversed_direction=bool(side))
        source, target = text.languages[::-1] if side else text.languages
        has_photos = self.with_photos and part not in (self.word_list, *self.related)
        job = Tokenise(
            text,
            (self.tokenising[source], self.tokenising[target]),
            self.own_photos(part).names if has_photos else None,
            may_be_empty=has_photos and part.role == "test",
        )
        if part.role == "train":
            held_out, overlap = self._overlap([text], [])
            job = replace(job, cleaning=self.recipe.cleaning, held_out=held_out, overlap=overlap)
        return self.plan.add(job, f"{source}-{target}-{part.name}")

    def pairs(self, part: Part) -> TokenisedPairs:
        job = self.tokenise(part)
        if part is not self.training or not self.recipe.sample:
            return job
        whole = job.source, job.target, job.photos
        return self.plan.add(Sample(whole, self.recipe.sample, self.seed), self.pair)

    def text(self, side: int) -> Monolingual:
        text, paired = self.monolingual[side], None
        if isinstance(text, TextFiles):
            overlap = self._overlap([], text.files)
        else:
            overlap = self._overlap([text.text], text.half.more if text.half else [])
            if self.training:
                drawn = self.pairs(self.training)
                paired = drawn.target if side else drawn.source
        tokenising, limit = self.tokenising[text.language], self.recipe.cleaning.max_words
        job = Monolingual(text, tokenising, limit, *overlap, paired, not self.validation)
        return self.plan.add(job, text.language)

    def training_tokens(self) -> list[Path]:
        """Every tokenised file that the model learns from."""
        pairs = map(self.pairs, filter(None, [self.training, self.word_list, *self.related]))
        files: list[Path] = [file for job in pairs for file in (job.source, job.target)]
        return files + [self.text(side).train for side in self.monolingual]

    def has_text_to_align(self) -> bool:
        """Whether each language has enough for word vectors. Text yet to be downloaded has."""

        def is_enough(text: MonolingualText) -> bool:
            if not all(file.given for file in files_in(text)):
                return True
            return (
                len(list(islice(filter(str.strip, text.sentences()), FEWEST_SENTENCES)))
                == FEWEST_SENTENCES
            )

        return len(self.monolingual) == 2 and all(map(is_enough, self.monolingual.values()))

    def own_photos(self, part: Part) -> PhotoSet:
        whose = f"for mmt, the `{part.name}` set ({[*part.split.source, *part.split.file][0]})"
        return plan_own_photos(self.plan, part.split, self.recipe, whose)

    def check(self, table: Path | None) -> None:
        plan, keep = self.plan, self.recipe.cleaning.keep_overlap
        held_out = {"dev": self.dev.text} if self.dev else {}
        held_out |= {f"test set {part.name}": part.text for part in self.tests}
        if self.training:
            plan.add(Check(self.training.text, held_out, table, keep), self.pair)
        files = [
            TextFiles(text.language, [file])
            for text in self.monolingual.values()
            if isinstance(text, TextFiles)
            for file in text.files
        ]
        if files or self.related or self.word_list:
            train, words = (part.text if part else None for part in (self.training, self.word_list))
            related = [part.text for part in self.related]
            plan.add(CheckLanguages(train, files, related, words), self.pair)

    def _part(self, name: str, split: Split, role: Role) -> Part:
        part: Literal["all", "train", "dev"] = "all" if self.corpus.dev or role == "test" else role
        text = parallel_text(self.plan, self.corpus, split, part)
        return Part(name, split, text, role)

    def _monolingual(self) -> Iterator[tuple[int, MonolingualText]]:
        """The corpus's own text, or else halves of the pairs that are not learned from as pairs."""
        plan, corpus, recipe = self.plan, self.corpus, self.recipe
        if recipe.learning == "supervised":
            return
        for side, language in enumerate(self.languages):
            if language in corpus.monolingual:
                yield side, TextFiles(language, list(map(plan.file, corpus.monolingual[language])))
            elif corpus.train and not corpus.monolingual and (recipe.sample or not self.training):
                more: list[Path] = list(map(plan.file, corpus.more_captions.get(language, ())))
                text = parallel_text(plan, corpus, corpus.train)
                yield side, OneSide(text, side, Half(self.seed, more))

    def _related(self, name: str) -> Part:
        other = choose("related corpus", name, self.plan.corpora)
        if {other.source, other.target}.isdisjoint(self.languages):
            raise UserError(
                f"the related corpus `{name}` is {other.source}-{other.target}, and so shares no "
                f"language with {self.pair}"
            )
        if other is self.corpus or not other.train:
            raise UserError(f"the related corpus `{name}` must be another one, with `train` pairs")
        return Part("related", other.train, parallel_text(self.plan, other, other.train), "train")

    def _check_enough(self) -> None:
        learning = self.recipe.learning
        lacking = [code for code in self.languages if not self._sentences(code)]
        if learning == "supervised" and lacking:
            raise UserError(
                f"the {self.pair} corpus has no `train`, so it needs "
                "`systems: [semi_supervised]` or `[unsupervised]`"
            )
        if lacking:
            raise UserError(f"`{learning}` needs `monolingual` text in `{lacking[0]}` too")
        if not (self.validation or self.monolingual):
            raise UserError(f"the {self.pair} corpus needs `train`, `dev` or `monolingual`")
        if self.recipe.sample and not self.training:
            raise UserError(f"`sample` draws from `train`, which the {self.pair} corpus lacks")
        if learning != "supervised" and len(set(self.languages)) == 1:
            raise UserError(f"`{learning}` needs two languages. Give one of them another code.")

    def _sentences(self, language: str) -> list[MonolingualText]:
        parts = filter(None, [self.training, *self.related])
        # The whole of a corpus is read, so that holding out a dev set changes nothing.
        sides = [OneSide(replace(x.text, part="all"), side) for x in parts for side in (0, 1)]
        texts: list[MonolingualText] = [*sides, *self.monolingual.values()]
        return [text for text in texts if text.language == language]

    def _tokenising(self, language: str) -> TokeniserSpec:
        settings = self.recipe.tokenising
        if self.base:
            if language in self.base.languages:
                return TokeniserSpec(self.base.languages[language].tokenising)
            settings = replace(next(iter(self.base.languages.values())).tokenising, letters=None)
        if not learns_letters(settings, language):
            return TokeniserSpec(settings)
        job = self.plan.add(Letters(self._sentences(language)), language)
        return TokeniserSpec(settings, job.letters)

    def _overlap(
        self, texts: list[ParallelText], files: list[Path]
    ) -> tuple[list[ParallelText], str | None]:
        if (key := key_of("overlap", [texts, files])) not in self._overlaps:
            self._overlaps[key] = without_overlap(self.plan, self.corpus, self.recipe, texts, files)
        return self._overlaps[key]
