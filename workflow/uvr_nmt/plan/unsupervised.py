"""Jobs that train one system from monolingual text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from uvr_nmt.config import choose
from uvr_nmt.errors import UserError
from uvr_nmt.plan.evaluation import Scored, Test, Trained, plan_scores, plan_translation
from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.text import parallel_text, without_overlap
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Corpus, Recipe
from uvr_nmt.text.languages import is_unspaced

TEXT = ("vocabulary.txt", "train.txt", "train.npy", "dev.npy")


class Monolingual:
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
        texts = [self._text(side) for side in (0, 1)]
        self.texts = [job.folder(*TEXT) for job in texts]
        self.tokenising = [  # the fields of each language's `TokeniserSpec`
            {"settings": recipe.tokenising, "letters": job / "letters.txt"} for job in texts
        ]
        job = plan.add(
            "lexicon",
            self.pair,
            texts=self.texts,
            aligned=self._align(),
            refined=recipe.lexicon.refine,
        )
        self.lexicon = job / "lexicon.npz"
        job = plan.add(
            "teacher",
            self.pair,
            texts=self.texts,
            lexicon=self.lexicon,
            kind=recipe.lexicon.teacher,
            seed=seed,
        )
        self.teacher = job.folder("from0.npy", "from1.npy")

    def train(self, scored: Sequence[str]) -> Trained:
        recipe, label = self.recipe, f"{self.pair}-unsupervised-seed{self.seed}"
        model = self.plan.add_model(
            "train_unsupervised",
            label,
            {"device": self.plan.config.device},
            restorable=not recipe.score_steps,  # each iteration's model is not published
            languages=self.languages,
            tokenising=self.tokenising,
            texts=self.texts,
            lexicon=self.lexicon,
            teacher=self.teacher,
            shape=recipe.model,
            settings=recipe.unsupervised,
            training=recipe.training,
            seed=self.seed,
        )
        return Trained(label, model, list(self._tests(scored)))

    def steps(self, trained: Trained) -> Iterator[tuple[str, Scored]]:
        """The scores of what comes before the chosen model, each after its step."""
        plan, recipe = self.plan, self.recipe
        teachers = {"word_by_word": None} | (
            {"teacher": self.teacher} if recipe.lexicon.teacher == "statistical" else {}
        )
        for test in trained.tests:
            translations: dict[str, tuple[Job, File | dict[str, Any]]] = {}
            for name, teacher in teachers.items():
                job = plan.add(
                    "translate_words",
                    f"{self.pair}-{name}-{test.file}",
                    texts=self.texts,
                    lexicon=self.lexicon,
                    teacher=teacher,
                    languages=self.languages,
                    tokenising=self.tokenising,
                    to=test.to,
                    sources=test.sources,
                )
                translations[name] = job, self.tokenising[self.languages.index(test.to)]
            for number in range(1, recipe.unsupervised.iterations + 1):
                name, model = f"iteration{number}", trained.model
                model = replace(
                    model, path=model.path.with_name(name), digest=f"{model.digest}/{name}"
                )
                each = replace(trained, label=f"{trained.label}-{name}", model=model)
                translations[name] = plan_translation(plan, each, test, recipe), model
            for name, (job, made_by) in translations.items():
                for score in plan_scores(plan, job, test, made_by):
                    yield f"+{name}", score

    def _text(self, side: int) -> Job:
        plan, corpus, language = self.plan, self.corpus, self.languages[side]
        half, files = None, list(map(plan.file, corpus.monolingual.get(language, ())))
        texts, more = [], []
        if not corpus.monolingual:
            assert corpus.train
            more = list(map(plan.file, corpus.more_captions.get(language, ())))
            texts = [parallel_text(plan, corpus.train, self.languages)]
            half = {"text": texts[0], "side": side, "seed": self.seed, "more": more}
        overlap, held_out = without_overlap(plan, corpus, self.recipe, texts, files + more)
        return plan.add(
            "monolingual",
            language,
            {"held_out": held_out},
            overlap=overlap,
            language=language,
            files=files,
            half=half,
            tokenising=self.recipe.tokenising,
            max_words=self.recipe.cleaning.max_words,
            min_count=self.recipe.vectors.min_count,
            vocabulary=self.recipe.vectors.vocabulary,
        )

    def _align(self) -> File:
        plan, settings = self.plan, self.recipe.vectors
        given: dict[str, Path] = dict(settings.files)
        if settings.wikipedia:
            given = {x: plan.data_dir / f"fasttext/wiki.{x}.vec" for x in self.languages} | given
        if odd := given.keys() - set(self.languages):
            raise UserError(f"`vectors.files` has `{odd.pop()}`, but the corpus is {self.pair}")
        vectors = [
            plan.add(
                "word_vectors",
                language,
                text=text,
                both=[replace(x, path=x.path / "vocabulary.txt") for x in self.texts],
                given=plan.optional(given.get(language)),
                width=settings.width,
                seed=self.seed,
            )
            / "words.vec"
            for language, text in zip(self.languages, self.texts, strict=True)
        ]
        alignment = self.recipe.alignment
        job = plan.add(
            "align",
            self.pair,
            vectors=vectors,
            texts=None if len(given) == 2 else self.texts,
            settings=replace(alignment, dictionary=None, test_dictionary=None),
            dictionary=plan.optional(alignment.dictionary),
            test_dictionary=plan.optional(alignment.test_dictionary),
            seed=self.seed,
        )
        return job.folder("source.vec", "target.vec")

    def _tests(self, scored: Sequence[str]) -> Iterator[Test]:
        splits = ({"dev": self.corpus.dev} if self.corpus.dev else {}) | self.corpus.tests
        for name in scored or self.corpus.tests or splits:
            split = choose("test set", name, splits)
            for turned in (False, True):
                text = parallel_text(self.plan, split, self.languages) | {"turned": turned}
                source, to = self.languages[::-1] if turned else self.languages
                job = self.plan.add(
                    "tokenise",
                    f"{source}-{to}-{name}",
                    {"held_out": []},
                    overlap=None,
                    text=text,
                    tokenising=self.tokenising[::-1] if turned else self.tokenising,
                    present=None,
                    cleaning=None,
                    may_be_empty=False,
                )
                yield Test(name, job, job / "sources.txt", source, to, file=f"{name}.{to}")
