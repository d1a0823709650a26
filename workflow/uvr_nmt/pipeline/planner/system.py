"""Jobs that train one system on one corpus, and the test sets that it is given."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.masking import Kind
from uvr_nmt.locations import ENVS
from uvr_nmt.pipeline.planner.corpus import CorpusJobs, Part
from uvr_nmt.pipeline.planner.evaluation import Test, Trained
from uvr_nmt.pipeline.planner.images import PhotoSet, plan_table
from uvr_nmt.pipeline.planner.subwords import is_fine_tuning, plan_shape, plan_subwords
from uvr_nmt.pipeline.planner.teacher import plan_teacher
from uvr_nmt.pipeline.stage import File, code_of, key_of
from uvr_nmt.pipeline.stages.retrieval import NewTopics, OwnPhotos, Retrieve, TopicSpec
from uvr_nmt.pipeline.stages.sources import FairseqEnv
from uvr_nmt.pipeline.stages.text import Binarise, BinariseText, Mask
from uvr_nmt.pipeline.stages.training import (
    AlignedWords,
    FairseqTrain,
    ImageFiles,
    PreparedSplit,
    PreparedText,
    RelatedPairs,
    Train,
)
from uvr_nmt.settings import Probe
from uvr_nmt.text.languages import base_code

SYSTEM_LABELS = {"none": "text", "retrieved": "vr", "own": "mmt"}
MASKS: dict[Probe, Kind] = {"masked_colours": "colours", "masked_nouns": "nouns"}


class SystemJobs:
    table: Path | None = None
    collection: PhotoSet | None = None

    def __init__(self, corpus: CorpusJobs) -> None:
        self.corpus, self.plan, self.recipe = corpus, corpus.plan, corpus.recipe
        recipe, self.teacher = corpus.recipe, plan_teacher(corpus)
        self.whole_words = recipe.learning == "unsupervised" and not recipe.unsupervised.subwords
        if self.teacher and self.whole_words:
            self.vocabularies = self.teacher.texts[0].vocabulary, self.teacher.texts[1].vocabulary
        else:
            self.vocabularies = plan_subwords(corpus)
        if self.recipe.image_source == "retrieved":
            self.table, self.collection = self._table()
        corpus.check(self.table)

    def train(self, scored: Iterable[str], probes: Sequence[Probe]) -> Trained:
        corpus, recipe, job = self.corpus, self.recipe, self._job()
        if recipe.engine == "fairseq":  # it reads the pairs as they are
            plain = replace(job.settings, placeholders=0, bpe_dropout=0, concatenate=0)
            job = FairseqTrain(**vars(replace(job, settings=plain)), python=self._fairseq())
        elif recipe.learning == "supervised":
            endless = replace(
                job, settings=replace(job.settings, max_epochs=None, max_updates=None)
            )
            job = replace(job, resume_key=f"{key_of('train', endless)}-{code_of(endless)}")
        kind = SYSTEM_LABELS[recipe.image_source]
        label = f"{corpus.pair}-{kind if recipe.learning == 'supervised' else recipe.learning}"
        label += f"-seed{corpus.seed}"
        # Each iteration's model is not published, so it cannot be restored.
        model = self.plan.add_model(
            job, label, restorable=not (job.unsupervised and recipe.score_steps)
        )
        sides = range(len(job.directions))
        parts = {part.name: part for part in (corpus.dev, *corpus.tests) if part}
        tests = [self._test(parts[name], side, len(sides) > 1) for name in scored for side in sides]
        forward = [test for test in tests if test.source == corpus.languages[0]]
        tests += [variant for test in forward for variant in self._variants(test, probes)]
        tuned = corpus.validation if recipe.decoding.length_penalty is None else None
        dev = [self._test(tuned, side, False) for side in sides if tuned]
        folders = self.collection.folders if self.collection else []
        return Trained(label, job, model, tests, dev, folders)

    def uses(self, scored: Collection[str]) -> Iterator[tuple[object, str]]:
        """The user's files, each with what this system does with it."""
        corpus, recipe = self.corpus, self.recipe
        ways = "from {} into {}" if recipe.learning == "supervised" else "between {} and {}"
        seeds = ", and the teacher's first dictionary" if self.teacher else ""
        if corpus.training:
            yield corpus.training.text, f"training pairs {ways.format(*corpus.languages)}{seeds}"
        for text in corpus.monolingual.values():
            first = "the teacher's translation" if self.teacher else "denoising"
            yield text, f"text in {text.language}, for {first} and then back-translation"
        if corpus.word_list:
            yield corpus.word_list.text, f"a word list, learned as short pairs{seeds}"
        for part in corpus.related:
            yield part.text, f"related pairs {ways.format(*part.text.languages)}"
        if dev := corpus.validation:
            whole = "the dev set" if dev.text.part == "all" else "a held-out sample is the dev set"
            tuned = " and the length penalty" if recipe.decoding.length_penalty is None else ""
            yield dev.text, f"{whole}, which chooses the checkpoint{tuned}"
        for part in filter(None, (corpus.dev, *corpus.tests)):
            if part.name in scored:
                yield part.text, f"translated and scored as `{part.name}`"
        for each in recipe.images if self.table else ():
            yield getattr(each, "captions", each), "captions of the photos to retrieve"
        others: dict[Path | None, str] = {
            recipe.start_from: "the model to "
            + ("fine-tune" if is_fine_tuning(corpus) else "extend"),
            recipe.alignment.dictionary: "the dictionary that alignment starts from",
            recipe.alignment.test_dictionary: "the dictionary that alignment is tested on",
            **{path: f"word vectors for {code}" for code, path in recipe.vectors.files.items()},
        }
        yield from ((path, purpose) for path, purpose in others.items() if path)

    def _job(self) -> Train:
        plan, corpus, recipe = self.plan, self.corpus, self.recipe
        source, target = corpus.languages
        own = (
            corpus.training and recipe.image_source == "own" and corpus.own_photos(corpus.training)
        )
        photos = own or self.collection
        return Train(
            languages=corpus.languages,
            tokenising=(corpus.tokenising[source], corpus.tokenising[target]),
            vocabularies=self.vocabularies,
            shape=plan_shape(corpus),
            settings=recipe.training,
            seed=corpus.seed,
            pairs=corpus.training and self._prepare(corpus.training),
            dev=corpus.validation and self._prepare(corpus.validation),
            texts=list(map(self._prepare_text, corpus.monolingual)),
            word_list=corpus.word_list and self._binarise(corpus.word_list),
            related=[RelatedPairs(x.text.languages, self._binarise(x)) for x in corpus.related],
            aligned_words=self._aligned_words(),
            unsupervised=recipe.unsupervised if recipe.learning == "unsupervised" else None,
            semi_supervised=recipe.semi_supervised
            if recipe.learning == "semi_supervised"
            else None,
            start_from=recipe.start_from and plan.file(recipe.start_from, "model"),
            is_fine_tuning=is_fine_tuning(corpus),
            image_source=recipe.image_source,
            fusion=None if recipe.image_source == "none" else recipe.fusion,
            features=photos.features if photos else None,
            table=self.table,
            retrieval=recipe.retrieval if self.table else None,
            resnet=own.resnet if own else None,
            device=plan.config.device,
            processes=plan.config.processes,
        )

    def _aligned_words(self) -> AlignedWords | None:
        if (
            not self.teacher
            or self.recipe.start_from
            or not self.recipe.unsupervised.start_from_vectors
        ):
            return None
        first, second = self.teacher.texts
        return AlignedWords(self.teacher.lexicon, (first.vocabulary, second.vocabulary))

    def _prepare_text(self, side: int) -> PreparedText:
        text, teacher = self.corpus.text(side), self.teacher
        if teacher and self.whole_words:
            words, translation = (
                teacher.texts[side],
                (teacher.from_first, teacher.from_second)[side],
            )
            return PreparedText(side, text.train, words.train, words.dev, translation)
        tokens = (teacher.first_as_tokens, teacher.second_as_tokens)[side] if teacher else None
        job = BinariseText((text.train, text.dev), self.vocabularies[side], tokens)
        job = self.plan.add(job, self.corpus.languages[side])
        return PreparedText(
            side, text.train, job.train, job.dev, job.translation if tokens else None
        )

    def _binarise(self, part: Part, source: Path | None = None) -> PreparedSplit:
        text = self.corpus.pairs(part)
        job = Binarise((source or text.source, text.target), self.vocabularies)
        job = self.plan.add(job, "-".join([*part.text.languages, part.name]))
        return PreparedSplit(job.source, job.target, None)

    def _prepare(self, part: Part) -> PreparedSplit:
        label, text = f"{self.corpus.pair}-{part.name}", self.corpus.pairs(part)
        source: Path = text.source
        if self.recipe.train_with_masks:
            source = self._mask(label, source, ["nothing", "colours", "nouns"])
        images = self._own_images(part) if self.recipe.image_source == "own" else None
        if self.table and self.collection:
            job = Retrieve(source, text.photos, self.table, self.recipe.retrieval)
            images = ImageFiles(self.plan.add(job, label).images, self.collection.features)
        return replace(self._binarise(part, source), images=images)

    def _table(self) -> tuple[Path, PhotoSet]:
        corpus, topics = self.corpus, self.recipe.topics
        held_out = [
            part.text.image_ids if part.text.part == "all" else corpus.pairs(part).photos
            for part in (corpus.dev, *corpus.tests)
            if part and part.text.image_ids
        ]
        if self.recipe.sample and corpus.training:
            held_out.append(corpus.pairs(corpus.training).photos)
        source, subwords = (
            corpus.languages[0],
            self.vocabularies[0] if topics.unit == "subword" else None,
        )
        spec = TopicSpec(source, corpus.tokenising[source], topics.w, topics.min_weight, subwords)
        return plan_table(self.plan, self.recipe, spec, held_out)

    def _test(self, part: Part, side: int, names_target: bool) -> Test:
        text, languages = self.corpus.tokenise(part, side), self.corpus.languages
        source, to = languages[side], languages[1 - side]
        file = f"{part.name}.{to}" if names_target else part.name
        test = Test(part.name, text, text.raw_sources, source, to, file)
        if self.recipe.image_source != "own":
            return test
        folders = self.corpus.own_photos(part).folders
        return replace(test, own_images=self._own_images(part), photo_folders=folders)

    def _variants(self, test: Test, probes: Sequence[Probe]) -> Iterator[Test]:
        for probe in probes:
            variant = replace(test, probe=probe, file=f"{test.file}+{probe}")
            if not (training := self.corpus.training):
                raise UserError(
                    "`probes` are about images, and need a system that learns from pairs"
                )
            if probe == "new_topics":  # a part of the same translation, for `text` too
                job = NewTopics(
                    test.text.source, self.corpus.pairs(training).source, self._table()[0]
                )
                yield replace(test, probe=probe, rows=self.plan.add(job, test.name).rows)
            elif probe in MASKS:
                yield replace(variant, sources=self._mask(test.name, test.sources, [MASKS[probe]]))
            elif self.recipe.image_source != "none":
                yield variant

    def _mask(self, label: str, text: Path, kinds: list[Kind]) -> Path:
        if base_code(source := self.corpus.languages[0]) != "en":
            raise UserError(f"colours and nouns can be masked only in English, not in `{source}`")
        return self.plan.add(Mask(text, kinds), label).masked

    def _own_images(self, part: Part) -> ImageFiles:
        photos = self.corpus.own_photos(part)
        job = OwnPhotos(self.corpus.pairs(part).photos, photos.names)
        label = f"{self.corpus.pair}-{part.name}"
        return ImageFiles(self.plan.add(job, label).images, photos.features)

    def _fairseq(self) -> Path:
        if python := self.plan.config.fairseq_python:
            return File.of(python.expanduser(), "given")
        return self.plan.add(FairseqEnv(self.plan.file(ENVS / "fairseq.yaml")), "env").python
