"""Jobs that train one system on one parallel corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from uvr_nmt.errors import UserError
from uvr_nmt.locations import ENVS
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.plan.evaluation import Test, Trained
from uvr_nmt.plan.images import PhotoSet, plan_own_photos, plan_table
from uvr_nmt.plan.jobs import File, Job, code_of, files_in, key_of
from uvr_nmt.plan.probes import plan_masking
from uvr_nmt.plan.text import parallel_text, without_overlap
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Corpus, Fusion, Probe, Recipe, Retrieval, Split
from uvr_nmt.text.languages import is_unspaced
from uvr_nmt.text.tokenise import learns_letters

SYSTEM_LABELS = {"none": "text", "retrieved": "vr", "own": "mmt"}


class Part(NamedTuple):
    name: str
    split: Split
    text: dict[str, Any]
    role: str  # train, dev or test


class Supervised:
    def __init__(
        self, plan: Plan, corpus: Corpus, recipe: Recipe, seed: int, with_photos: bool
    ) -> None:
        self.plan, self.recipe, self.seed, self.with_photos = plan, recipe, seed, with_photos
        self.languages = languages = corpus.source, corpus.target
        self.pair = "-".join(languages)
        if corpus.train is None:
            raise UserError(
                f"the {self.pair} corpus has no `train`, so it needs `systems: [unsupervised]`"
            )

        def part(name: str, split: Split, role: str) -> Part:
            share = "all" if corpus.dev or role == "test" else role
            return Part(name, split, parallel_text(plan, split, languages, share), role)

        self.training = part("train", corpus.train, "train")
        self.dev = part("dev", corpus.dev or corpus.train, "dev")
        self.tests = [part(name, split, "test") for name, split in corpus.tests.items()]
        self.overlap, self.held_out = without_overlap(
            plan, corpus, recipe, [self.training.text], []
        )
        self.shape = recipe.model
        self.tokenising: list[dict[str, Any]]  # the fields of each language's `TokeniserSpec`
        self.subwords = self._inherit_subwords() if recipe.start_from else self._learn_subwords()
        self.table, self.collection = None, None
        if recipe.image_source == "retrieved":
            self.table, self.collection = self._table()
        others = {"dev": self.dev.text} | {f"test set {p.name}": p.text for p in self.tests}
        texts = {"train": self.training.text, "held_out": others}
        keeps = recipe.cleaning.keep_overlap
        plan.add("check", self.pair, None, **texts, table=self.table, keep_overlap=keeps)

    def train(self, scored: Sequence[str], probes: Sequence[Probe]) -> Trained:
        plan, recipe, seed = self.plan, self.recipe, self.seed
        label = f"{self.pair}-{SYSTEM_LABELS[recipe.image_source]}-seed{seed}"
        if recipe.engine == "fairseq":  # it reads the pairs as they are
            recipe = replace(recipe, training=replace(recipe.training, placeholders=0))
        own = self._own_photos(self.training) if recipe.image_source == "own" else None
        job = {
            "languages": self.languages,
            "tokenising": self.tokenising,
            "subwords": self.subwords,
            "train": self._prepare(self.training),
            "dev": self._prepare(self.dev),
            "image_source": recipe.image_source,
            "table": self.table,
            "retrieval": recipe.retrieval if self.table else None,
            "resnet": own.resnet if own else None,
            "start_from": recipe.start_from and plan.file(recipe.start_from, "model"),
            "shape": self.shape,
            "fusion": None if recipe.image_source == "none" else recipe.fusion,
            "settings": recipe.training,
            "seed": seed,
        }
        unkeyed: dict[str, Any] = {"device": plan.config.device}
        fairseq = self._fairseq() if recipe.engine == "fairseq" else None
        if fairseq:
            model = plan.add_model("train_fairseq", label, unkeyed, job=job, python=fairseq)
        else:
            # Runs that differ only in their length can go on from one another.
            endless = {
                "job": job
                | {"settings": replace(recipe.training, max_epochs=None, max_updates=None)}
            }
            lineage = f"{key_of('train', endless)}-{code_of('train', endless)}"
            unkeyed |= {"lineage": lineage, "processes": plan.config.processes}
            model = plan.add_model("train", label, unkeyed, job=job)
        parts = {part.name: part for part in (self.dev, *self.tests)}
        tests = [self._test(parts[name]) for name in scored]
        tests += [v for test in tests for v in self._variants(test, probes)]
        folders = self.collection.folders if self.collection else []
        return Trained(label, model, tests, fairseq, folders, list(files_in(job)))

    def _variants(self, test: Test, probes: Sequence[Probe]) -> Iterator[Test]:
        for probe in probes:
            variant = replace(test, probe=probe, file=f"{test.file}+{probe}")
            if probe == "new_topics":  # a part of the same translation
                yield replace(test, probe=probe, rows=self._new_topics(test))
            elif probe.startswith("masked_"):
                kinds = [probe.removeprefix("masked_")]
                masked = plan_masking(self.plan, test.name, test.sources, test.source, kinds)
                yield replace(variant, sources=masked)
            elif self.recipe.image_source != "none":
                yield variant

    def _new_topics(self, test: Test) -> File:
        """Its rows with a word that the table knows and training lacks. `text` has these too."""
        sources = {"test": test.text, "train": self._tokenise(self.training)}
        arguments = {name: job / "source.txt" for name, job in sources.items()}
        job = self.plan.add("new_topics", test.name, None, **arguments, table=self._table()[0])
        return job / "rows.json"

    def _table(self) -> tuple[File, PhotoSet]:
        held_out = [
            p.text["image_ids"] if p.text["part"] == "all" else self._tokenise(p) / "photos.txt"
            for p in (self.dev, *self.tests)
            if p.split.image_ids
        ]
        if self.recipe.sample:
            held_out.append(self._tokenise(self.training) / "photos.txt")
        reading = self.tokenising[0], self.subwords[0]
        return plan_table(self.plan, self.languages[0], self.recipe, *reading, held_out)

    def _learn_subwords(self) -> list[File]:
        settings = self.recipe.bpe
        if settings.tool == "auto":
            unspaced = any(map(is_unspaced, self.languages))
            settings = replace(settings, tool="sentencepiece" if unspaced else "subword-nmt")
        if self.recipe.engine == "fairseq" and settings.tool == "sentencepiece":
            raise UserError("engine: fairseq cannot honour SentencePiece subwords")
        self._check_bpe_dropout(joint_bpe=settings.tool == "subword-nmt")
        self.tokenising = [self._learn_letters(side) for side in (0, 1)]
        text = self._tokenise(self.training)
        texts = [text / "source.txt", text / "target.txt"]
        job = self.plan.add("bpe", self.pair, texts=texts, settings=settings)
        return [job.folder("vocabulary.txt")] * 2

    def _learn_letters(self, side: int) -> dict[str, Any]:
        settings = self.recipe.tokenising
        if not learns_letters(settings, self.languages[side]):
            return {"settings": settings}
        job = self.plan.add("letters", self.pair, text=self.training.text | {"part": "all"})
        return {"settings": settings, "letters": job / ("source.txt", "target.txt")[side]}

    def _inherit_subwords(self) -> list[File]:
        assert self.recipe.start_from
        folder = self.recipe.start_from.expanduser()
        manifest = Manifest.load(folder)
        if self.languages not in manifest.directions:
            known = " and ".join(map("-".join, manifest.directions))
            raise UserError(f"start_from: {folder} translates {known}, not {self.pair}")
        if manifest.image_source != "none" and self.recipe.image_source == "none":
            raise UserError(f"start_from: {folder} reads images, so it cannot start a text system")
        if manifest.image_source != "none" and self.recipe.fusion != Fusion():
            raise UserError(f"`fusion` would not be used, for {folder} has its own. Remove it.")
        self.shape = manifest.architecture.as_settings()
        if self.recipe.model.dropout is not None:
            self.shape = replace(self.shape, dropout=self.recipe.model.dropout)
        languages = [manifest.languages[code] for code in self.languages]
        self._check_bpe_dropout({(x.subwords, x.codec) for x in languages} == {("subwords", "bpe")})
        self.tokenising = [{"settings": language.tokenising} for language in languages]
        return [self.plan.file(folder / language.subwords) for language in languages]

    def _check_bpe_dropout(self, joint_bpe: bool) -> None:
        if self.recipe.training.bpe_dropout and not joint_bpe:
            raise UserError("training.bpe_dropout needs one vocabulary, made by subword-nmt")

    def _fairseq(self) -> File:
        if python := self.plan.config.fairseq_python:
            return File(python.expanduser(), "given")
        job = self.plan.add_download(
            "fairseq_env", "env", {}, file=self.plan.file(ENVS / "fairseq.yaml")
        )
        return job.inside("env/bin/python", job.out / "ready")

    def _tokenise(self, part: Part) -> Job:
        job = self.plan.add(
            "tokenise",
            f"{self.pair}-{part.name}",
            {"held_out": self.held_out if part.role == "train" else []},
            overlap=self.overlap if part.role == "train" else None,
            text=part.text,
            tokenising=self.tokenising,
            present=self._own_photos(part).names if self.with_photos else None,
            cleaning=self.recipe.cleaning if part.role == "train" else None,
            may_be_empty=self.with_photos and part.role == "test",
        )
        if part.role != "train" or not self.recipe.sample:
            return job
        text = job.folder("source.txt", "target.txt", "photos.txt")
        return self.plan.add(
            "sample", self.pair, text=text, pairs=self.recipe.sample, seed=self.seed
        )

    def _prepare(self, part: Part) -> dict[str, File | None]:
        """The fields of a `Prepared`."""
        label, text = f"{self.pair}-{part.name}", self._tokenise(part)
        sides = [text / "source.txt", text / "target.txt"]
        if self.recipe.train_with_masks:
            kinds = ["nothing", "colours", "nouns"]
            sides[0] = plan_masking(self.plan, label, sides[0], self.languages[0], kinds)
        ids = self.plan.add("binarise", label, texts=sides, subwords=self.subwords)
        names = (f"{side}{kind}.npy" for side in ("source", "target") for kind in ("", ".offsets"))
        images: dict[str, File] = {}
        if self.table and self.collection:
            settings: Retrieval = self.recipe.retrieval
            arguments = {"source": sides[0], "photos": text / "photos.txt", "table": self.table}
            found = self.plan.add("retrieve", label, None, **arguments, settings=settings)
            images = {"images": found / "images.npy", "features": self.collection.features}
        elif self.recipe.image_source == "own":
            images = self._own_images(part)
        return {"ids": ids.folder(*names), "images": None, "features": None} | images

    def _test(self, part: Part) -> Test:
        text = self._tokenise(part)
        test = Test(part.name, text, text / "sources.txt", *self.languages, part.name)
        if self.recipe.image_source != "own":
            return test
        folders = self._own_photos(part).folders
        return replace(test, own_images=self._own_images(part), photo_folders=folders)

    def _own_photos(self, part: Part) -> PhotoSet:
        first = [*part.split.source, *part.split.file][0]
        whose = f"for mmt, the `{part.name}` set ({first})"
        return plan_own_photos(self.plan, part.split, self.recipe, whose)

    def _own_images(self, part: Part) -> dict[str, File]:
        photos, names = self._own_photos(part), self._tokenise(part) / "photos.txt"
        label = f"{self.pair}-{part.name}"
        found = self.plan.add("own_photos", label, photos=names, present=photos.names)
        return {"images": found / "images.npy", "features": photos.features}
