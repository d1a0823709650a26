"""Jobs that train one system on one parallel corpus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from uvr_nmt.corpora.parallel import ParallelText
from uvr_nmt.errors import UserError
from uvr_nmt.evaluation.masking import Kind
from uvr_nmt.locations import ENVS
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.planner.evaluation import Test, Trained
from uvr_nmt.pipeline.planner.images import PhotoSet, plan_own_photos, plan_table
from uvr_nmt.pipeline.planner.text import parallel_text, without_overlap
from uvr_nmt.pipeline.stage import File, code_of, key_of
from uvr_nmt.pipeline.stages.corpus import Check, Letters, Sample, Tokenise, TokenisedPairs
from uvr_nmt.pipeline.stages.retrieval import NewTopics, OwnPhotos, Retrieve, TopicSpec
from uvr_nmt.pipeline.stages.sources import FairseqEnv
from uvr_nmt.pipeline.stages.text import Binarise, LearnSubwords, Mask
from uvr_nmt.pipeline.stages.training import (
    FairseqTrain,
    ImageFiles,
    ParallelData,
    PreparedSplit,
    Train,
)
from uvr_nmt.settings import Corpus, Fusion, Probe, Recipe, Split
from uvr_nmt.text.languages import base_code, is_unspaced
from uvr_nmt.text.tokenise import TokeniserSpec, learns_letters

SYSTEM_LABELS = {"none": "text", "retrieved": "vr", "own": "mmt"}
MASKS: dict[Probe, Kind] = {"masked_colours": "colours", "masked_nouns": "nouns"}

Role = Literal["train", "dev", "test"]


class Part(NamedTuple):
    name: str
    split: Split
    text: ParallelText
    role: Role


class Supervised:
    tokenising: tuple[TokeniserSpec, TokeniserSpec]
    vocabularies: tuple[Path, Path]
    table: Path | None = None
    collection: PhotoSet | None = None

    def __init__(
        self, plan: Plan, corpus: Corpus, recipe: Recipe, seed: int, with_photos: bool
    ) -> None:
        self.plan, self.recipe, self.seed, self.with_photos = plan, recipe, seed, with_photos
        self.languages, self.shape = (corpus.source, corpus.target), recipe.model
        self.pair = "-".join(self.languages)
        if corpus.train is None:
            raise UserError(
                f"the {self.pair} corpus has no `train`, so it needs `systems: [unsupervised]`"
            )

        def part(name: str, split: Split, role: Role) -> Part:
            text = parallel_text(
                plan, corpus, split, "all" if corpus.dev or role == "test" else role
            )
            return Part(name, split, text, role)

        self.training = part("train", corpus.train, "train")
        self.dev = part("dev", corpus.dev or corpus.train, "dev")
        self.tests = [part(name, split, "test") for name, split in corpus.tests.items()]
        self.overlap = without_overlap(plan, corpus, recipe, [self.training.text], [])
        if recipe.start_from:
            self._inherit(recipe.start_from.expanduser())
        else:
            self._learn_subwords()
        if recipe.image_source == "retrieved":
            self.table, self.collection = self._table()
        others = {"dev": self.dev.text} | {f"test set {p.name}": p.text for p in self.tests}
        plan.add(
            Check(self.training.text, others, self.table, recipe.cleaning.keep_overlap), self.pair
        )

    def train(self, scored: Iterable[str], probes: Sequence[Probe]) -> Trained:
        plan, recipe = self.plan, self.recipe
        job = Train(
            languages=self.languages,
            tokenising=self.tokenising,
            vocabularies=self.vocabularies,
            shape=self.shape,
            settings=recipe.training,
            seed=self.seed,
            parallel=ParallelData(self._prepare(self.training), self._prepare(self.dev)),
            start_from=recipe.start_from and plan.file(recipe.start_from, "model"),
            image_source=recipe.image_source,
            fusion=None if recipe.image_source == "none" else recipe.fusion,
            table=self.table,
            retrieval=recipe.retrieval if self.table else None,
            resnet=self._own_photos(self.training).resnet if recipe.image_source == "own" else None,
            device=plan.config.device,
            processes=plan.config.processes,
        )
        if recipe.engine == "fairseq":  # it reads the pairs as they are
            job = replace(job, settings=replace(job.settings, placeholders=0))
            job = FairseqTrain(**vars(job), python=self._fairseq())
        else:
            endless = replace(
                job, settings=replace(job.settings, max_epochs=None, max_updates=None)
            )
            job = replace(job, resume_key=f"{key_of('train', endless)}-{code_of(endless)}")
        label = f"{self.pair}-{SYSTEM_LABELS[recipe.image_source]}-seed{self.seed}"
        model, parts = plan.add_model(job, label), {x.name: x for x in (self.dev, *self.tests)}
        tests = [self._test(parts[name]) for name in scored]
        tests += [variant for test in tests for variant in self._variants(test, probes)]
        return Trained(label, job, model, tests, self.collection.folders if self.collection else [])

    def _variants(self, test: Test, probes: Sequence[Probe]) -> Iterator[Test]:
        for probe in probes:
            variant = replace(test, probe=probe, file=f"{test.file}+{probe}")
            if probe == "new_topics":  # a part of the same translation, for `text` too
                job = NewTopics(
                    test.text.source, self._pairs(self.training).source, self._table()[0]
                )
                yield replace(test, probe=probe, rows=self.plan.add(job, test.name).rows)
            elif probe in MASKS:
                yield replace(variant, sources=self._mask(test.name, test.sources, [MASKS[probe]]))
            elif self.recipe.image_source != "none":
                yield variant

    def _mask(self, label: str, text: Path, kinds: list[Kind]) -> Path:
        if base_code(source := self.languages[0]) != "en":
            raise UserError(f"colours and nouns can be masked only in English, not in `{source}`")
        return self.plan.add(Mask(text, kinds), label).masked

    def _table(self) -> tuple[Path, PhotoSet]:
        held_out = [
            part.text.image_ids if part.text.part == "all" else self._pairs(part).photos
            for part in (self.dev, *self.tests)
            if part.text.image_ids
        ]
        held_out += [self._pairs(self.training).photos] if self.recipe.sample else []
        topics = self.recipe.topics
        subwords = self.vocabularies[0] if topics.unit == "subword" else None
        spec = TopicSpec(
            self.languages[0], self.tokenising[0], topics.w, topics.min_weight, subwords
        )
        return plan_table(self.plan, self.recipe, spec, held_out)

    def _learn_subwords(self) -> None:
        settings = self.recipe.bpe
        if settings.tool == "auto":
            unspaced = any(map(is_unspaced, self.languages))
            settings = replace(settings, tool="sentencepiece" if unspaced else "subword-nmt")
        if self.recipe.engine == "fairseq" and settings.tool == "sentencepiece":
            raise UserError("engine: fairseq cannot honour SentencePiece subwords")
        self._check_bpe_dropout(joint_bpe=settings.tool == "subword-nmt")
        self.tokenising = self._learn_letters(0), self._learn_letters(1)
        text = self._pairs(self.training)
        job = self.plan.add(LearnSubwords((text.source, text.target), settings), self.pair)
        self.vocabularies = job.folder, job.folder

    def _learn_letters(self, side: int) -> TokeniserSpec:
        settings = self.recipe.tokenising
        if not learns_letters(settings, self.languages[side]):
            return TokeniserSpec(settings)
        job = self.plan.add(Letters(replace(self.training.text, part="all")), self.pair)
        return TokeniserSpec(settings, job.target if side else job.source)

    def _inherit(self, folder: Path) -> None:
        """Take the stored model's shape, tokenising and vocabularies."""
        manifest, dropout = Manifest.load(folder), self.recipe.model.dropout
        if self.languages not in manifest.directions:
            known = " and ".join(map("-".join, manifest.directions))
            raise UserError(f"start_from: {folder} translates {known}, not {self.pair}")
        if manifest.image_source != "none" and self.recipe.image_source == "none":
            raise UserError(f"start_from: {folder} reads images, so it cannot start a text system")
        if manifest.image_source != "none" and self.recipe.fusion != Fusion():
            raise UserError(f"`fusion` would not be used, for {folder} has its own. Remove it.")
        stored = manifest.architecture.as_settings()
        self.shape = stored if dropout is None else replace(stored, dropout=dropout)
        source, target = (manifest.languages[code] for code in self.languages)
        self._check_bpe_dropout(source.subwords == target.subwords and source.codec == "bpe")
        self.tokenising = TokeniserSpec(source.tokenising), TokeniserSpec(target.tokenising)
        self.vocabularies = (
            self.plan.file(folder / source.subwords),
            self.plan.file(folder / target.subwords),
        )

    def _check_bpe_dropout(self, joint_bpe: bool) -> None:
        if self.recipe.training.bpe_dropout and not joint_bpe:
            raise UserError("training.bpe_dropout needs one vocabulary, made by subword-nmt")

    def _fairseq(self) -> Path:
        if python := self.plan.config.fairseq_python:
            return File.of(python.expanduser(), "given")
        return self.plan.add(FairseqEnv(self.plan.file(ENVS / "fairseq.yaml")), "env").python

    def _tokenise(self, part: Part) -> Tokenise:
        present = self._own_photos(part).names if self.with_photos else None
        job = Tokenise(
            part.text, self.tokenising, present, self.with_photos and part.role == "test"
        )
        if part.role == "train":
            held_out, overlap = self.overlap
            job = replace(job, cleaning=self.recipe.cleaning, held_out=held_out, overlap=overlap)
        return self.plan.add(job, f"{self.pair}-{part.name}")

    def _pairs(self, part: Part) -> TokenisedPairs:
        job = self._tokenise(part)
        if part.role != "train" or not self.recipe.sample:
            return job
        whole = job.source, job.target, job.photos
        return self.plan.add(Sample(whole, self.recipe.sample, self.seed), self.pair)

    def _prepare(self, part: Part) -> PreparedSplit:
        label, text = f"{self.pair}-{part.name}", self._pairs(part)
        source: Path = text.source
        if self.recipe.train_with_masks:
            source = self._mask(label, source, ["nothing", "colours", "nouns"])
        ids = self.plan.add(Binarise((source, text.target), self.vocabularies), label)
        images = self._own_images(part) if self.recipe.image_source == "own" else None
        if self.table and self.collection:
            job = Retrieve(source, text.photos, self.table, self.recipe.retrieval)
            images = ImageFiles(self.plan.add(job, label).images, self.collection.features)
        return PreparedSplit(ids.source, ids.target, images)

    def _test(self, part: Part) -> Test:
        text = self._tokenise(part)
        test = Test(part.name, text, text.raw_sources, *self.languages, part.name)
        if self.recipe.image_source != "own":
            return test
        folders = self._own_photos(part).folders
        return replace(test, own_images=self._own_images(part), photo_folders=folders)

    def _own_photos(self, part: Part) -> PhotoSet:
        whose = f"for mmt, the `{part.name}` set ({[*part.split.source, *part.split.file][0]})"
        return plan_own_photos(self.plan, part.split, self.recipe, whose)

    def _own_images(self, part: Part) -> ImageFiles:
        photos = self._own_photos(part)
        job = OwnPhotos(self._pairs(part).photos, photos.names)
        return ImageFiles(self.plan.add(job, f"{self.pair}-{part.name}").images, photos.features)
