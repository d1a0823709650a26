"""Jobs that take each language's text to word vectors, a lexicon and first translations."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.planner.corpus import CorpusJobs
from uvr_nmt.pipeline.planner.evaluation import Scored, Trained, plan_scores, plan_translation
from uvr_nmt.pipeline.stage import File
from uvr_nmt.pipeline.stages.bilingual import (
    Align,
    FindWords,
    InduceLexicon,
    LinkWords,
    Teach,
    WordText,
    WordVectors,
)
from uvr_nmt.pipeline.stages.translation import TranslateWords


def plan_teacher(corpus: CorpusJobs) -> Teach | None:
    if not _has_teacher(corpus):
        return None
    plan, recipe, pair = corpus.plan, corpus.recipe, corpus.pair
    texts = _words(corpus, 0), _words(corpus, 1)
    known = map(corpus.pairs, filter(None, [corpus.training, corpus.word_list]))
    pairs: list[tuple[Path, Path]] = [(job.source, job.target) for job in known]
    linked = plan.add(LinkWords(texts, pairs), pair) if pairs else None
    links, dictionary = (linked.links, linked.dictionary) if linked else (None, None)
    aligned = _align(corpus, texts, dictionary)
    lexicon = plan.add(InduceLexicon(texts, aligned, recipe.lexicon.refine, links), pair).lexicon
    return plan.add(Teach(texts, lexicon, recipe.lexicon.teacher, corpus.seed, links), pair)


def plan_steps(corpus: CorpusJobs, teacher: Teach, trained: Trained) -> dict[str, list[Scored]]:
    """The scores of what comes before the chosen model, by the name of each step."""
    plan, recipe, model = corpus.plan, corpus.recipe, trained.model
    teachers: dict[str, Path | None] = {"word_by_word": None}
    teachers |= {"teacher": teacher.links} if teacher.kind == "statistical" else {}
    iterations = recipe.unsupervised.iterations if trained.job.unsupervised else 0
    scores: dict[str, list[Scored]] = defaultdict(list)
    for test in (test for test in trained.tests if not test.probe):
        for name, links in teachers.items():
            job = TranslateWords(test.sources, test.to, teacher.texts, teacher.lexicon, links)
            job = plan.add(job, f"{corpus.pair}-{name}-{test.file}")
            scores[name] += plan_scores(plan, job, test, corpus.tokenising[test.to])
        for name in (f"iteration{n + 1}" for n in range(iterations)):
            own = File.of(model.with_name(name), f"{model.digest}/{name}", model.code, model.maker)
            each = replace(trained, label=f"{trained.label}-{name}", model=own)
            scores[name] += plan_scores(plan, plan_translation(plan, each, test, recipe), test, own)
    return scores


def _has_teacher(corpus: CorpusJobs) -> bool:
    recipe = corpus.recipe
    if recipe.learning != "semi_supervised":
        return recipe.learning == "unsupervised"
    wanted = recipe.semi_supervised.teacher
    if not (corpus.training or corpus.related):  # then nothing else can connect the languages
        if wanted is False:
            raise UserError("with no pairs, `semi_supervised` needs its `teacher`")
        return True
    if wanted and len(corpus.monolingual) < 2:
        raise UserError("`semi_supervised.teacher` needs `monolingual` text in both languages")
    return corpus.has_text_to_align() if wanted is None else wanted


def _words(corpus: CorpusJobs, side: int) -> WordText:
    text, language, settings = corpus.text(side), corpus.languages[side], corpus.recipe.vectors
    inputs = str(text.text), language, corpus.tokenising[language], (text.train, text.dev)
    job = FindWords(*inputs, settings.min_count, settings.vocabulary)
    return corpus.plan.add(job, language).result


def _align(
    corpus: CorpusJobs, texts: tuple[WordText, WordText], known: Path | None
) -> tuple[Path, Path]:
    """`known` is a dictionary from the corpus's pairs and word list."""
    plan, settings, alignment = corpus.plan, corpus.recipe.vectors, corpus.recipe.alignment
    given: dict[str, Path] = dict(settings.files)
    if settings.wikipedia:
        given = {x: plan.data_dir / f"fasttext/wiki.{x}.vec" for x in corpus.languages} | given
    if odd := given.keys() - set(corpus.languages):
        raise UserError(f"`vectors.files` has `{odd.pop()}`, but the corpus is {corpus.pair}")

    def vectors(side: int) -> Path:
        file = plan.optional(given.get(language := corpus.languages[side]))
        return plan.add(
            WordVectors(texts, side, file, settings.width, corpus.seed), language
        ).vectors

    dictionary, tested = map(plan.optional, (alignment.dictionary, alignment.test_dictionary))
    alignment = replace(alignment, dictionary=dictionary, test_dictionary=tested)
    inputs = (vectors(0), vectors(1)), None if len(given) == 2 else texts, alignment, corpus.seed
    job = plan.add(
        Align(*inputs, known=known, must_succeed=not (corpus.training or corpus.related)),
        corpus.pair,
    )
    return job.source, job.target
