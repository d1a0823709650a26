"""Jobs that train one system from monolingual text."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.planner.evaluation import Scored, Test, Trained, plan_scores, plan_translation
from uvr_nmt.pipeline.planner.text import parallel_text, without_overlap
from uvr_nmt.pipeline.stage import File
from uvr_nmt.pipeline.stages.corpus import Tokenise
from uvr_nmt.pipeline.stages.monolingual import (
    Align,
    Half,
    InduceLexicon,
    Monolingual,
    Teach,
    WordVectors,
)
from uvr_nmt.pipeline.stages.training import MonolingualData, Train
from uvr_nmt.pipeline.stages.translation import TranslateWords
from uvr_nmt.settings import Corpus, Recipe, Split
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.tokenise import TokeniserSpec


class Unsupervised:
    """Dev and test sets are only scored, and have their sentences taken out of the text."""

    def __init__(self, plan: Plan, corpus: Corpus, recipe: Recipe, seed: int) -> None:
        self.plan, self.corpus, self.recipe, self.seed = plan, corpus, recipe, seed
        self.languages = corpus.source, corpus.target
        self.pair = "-".join(self.languages)
        if unspaced := list(filter(is_unspaced, self.languages)):
            raise UserError(
                f"unsupervised translation needs words, and `{unspaced[0]}` has no spaces between "
                "them. Segment the text, and give its language a code such as `zh2`."
            )
        source, target = self._text(0), self._text(1)
        self.texts = source.result, target.result
        settings = recipe.tokenising
        self.tokenising = (
            TokeniserSpec(settings, source.letters),
            TokeniserSpec(settings, target.letters),
        )
        job = InduceLexicon(self.texts, self._align(), recipe.lexicon.refine)
        self.lexicon = plan.add(job, self.pair).lexicon
        self.teacher = plan.add(
            Teach(self.texts, self.lexicon, recipe.lexicon.teacher, seed), self.pair
        )

    def train(self, tests: dict[str, Split]) -> Trained:
        recipe, label = self.recipe, f"{self.pair}-unsupervised-seed{self.seed}"
        teacher = self.teacher.from_first, self.teacher.from_second
        job = Train(
            languages=self.languages,
            tokenising=self.tokenising,
            vocabularies=(self.texts[0].vocabulary, self.texts[1].vocabulary),
            shape=recipe.model,
            settings=recipe.training,
            seed=self.seed,
            monolingual=MonolingualData(self.texts, self.lexicon, teacher, recipe.unsupervised),
            device=self.plan.config.device,
            processes=self.plan.config.processes,
        )
        # Each iteration's model is not published, so it cannot be restored.
        model = self.plan.add_model(job, label, restorable=not recipe.score_steps)
        return Trained(label, job, model, list(self._tests(tests)))

    def steps(self, trained: Trained) -> dict[str, list[Scored]]:
        """The scores of what comes before the chosen model, by the name of each step."""
        plan, recipe, model = self.plan, self.recipe, trained.model
        teachers: dict[str, Path | None] = {"word_by_word": None}
        teachers |= {"teacher": self.teacher.links} if self.teacher.kind == "statistical" else {}
        scores: dict[str, list[Scored]] = defaultdict(list)
        for test in trained.tests:
            for name, links in teachers.items():
                inputs = self.texts, self.lexicon, links, self.languages, self.tokenising
                job = plan.add(
                    TranslateWords(test.sources, test.to, *inputs),
                    f"{self.pair}-{name}-{test.file}",
                )
                scores[name] += plan_scores(
                    plan, job, test, self.tokenising[self.languages.index(test.to)]
                )
            for name in (f"iteration{n + 1}" for n in range(recipe.unsupervised.iterations)):
                own = File.of(
                    model.with_name(name), f"{model.digest}/{name}", model.code, model.maker
                )
                each = replace(trained, label=f"{trained.label}-{name}", model=own)
                scores[name] += plan_scores(
                    plan, plan_translation(plan, each, test, recipe), test, own
                )
        return scores

    def _text(self, side: int) -> Monolingual:
        plan, corpus, recipe, language = self.plan, self.corpus, self.recipe, self.languages[side]
        files: list[Path] = list(
            map(plan.file, (corpus.monolingual or corpus.more_captions).get(language, ()))
        )
        pairs = (
            [parallel_text(plan, corpus, corpus.train)]
            if corpus.train and not corpus.monolingual
            else []
        )
        text = Half(pairs[0], side, self.seed, files) if pairs else files
        limits = recipe.cleaning.max_words, recipe.vectors.min_count, recipe.vectors.vocabulary
        overlap = without_overlap(plan, corpus, recipe, pairs, files)
        return plan.add(Monolingual(language, text, recipe.tokenising, *limits, *overlap), language)

    def _align(self) -> tuple[Path, Path]:
        plan, settings, alignment = self.plan, self.recipe.vectors, self.recipe.alignment
        given: dict[str, Path] = dict(settings.files)
        if settings.wikipedia:
            given = {x: plan.data_dir / f"fasttext/wiki.{x}.vec" for x in self.languages} | given
        if odd := given.keys() - set(self.languages):
            raise UserError(f"`vectors.files` has `{odd.pop()}`, but the corpus is {self.pair}")

        def vectors(side: int) -> Path:
            file = plan.optional(given.get(language := self.languages[side]))
            return plan.add(
                WordVectors(self.texts, side, file, settings.width, self.seed), language
            ).vectors

        dictionary, tested = map(plan.optional, (alignment.dictionary, alignment.test_dictionary))
        alignment = replace(alignment, dictionary=dictionary, test_dictionary=tested)
        texts = None if len(given) == 2 else self.texts
        job = plan.add(Align((vectors(0), vectors(1)), texts, alignment, self.seed), self.pair)
        return job.source, job.target

    def _tests(self, tests: dict[str, Split]) -> Iterator[Test]:
        for name, split in tests.items():
            for step in (1, -1):  # forwards, and then backwards
                text = replace(
                    parallel_text(self.plan, self.corpus, split), reversed_direction=step < 0
                )
                (source, to), (first, second) = self.languages[::step], self.tokenising[::step]
                job = self.plan.add(Tokenise(text, (first, second)), f"{source}-{to}-{name}")
                yield Test(name, job, job.raw_sources, source, to, file=f"{name}.{to}")
