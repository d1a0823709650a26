"""Jobs that publish a model, translate its test sets and score them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from uvr_nmt.pipeline.plan import Plan
from uvr_nmt.pipeline.stage import File
from uvr_nmt.pipeline.stages.corpus import Tokenise
from uvr_nmt.pipeline.stages.results import PublishModel, PublishTranslation, Score
from uvr_nmt.pipeline.stages.training import FairseqTrain, ImageFiles, Train
from uvr_nmt.pipeline.stages.translation import (
    FairseqTranslate,
    Translate,
    Translation,
    TuneLengthPenalty,
)
from uvr_nmt.settings import Probe, Recipe
from uvr_nmt.text.languages import base_code
from uvr_nmt.text.tokenise import TokeniserSpec


@dataclass(frozen=True)
class Test:
    name: str
    text: Tokenise
    sources: Path
    source: str
    to: str
    file: str  # its translation's name
    own_images: ImageFiles | None = None
    photo_folders: list[str] = field(default_factory=list)  # where those are
    probe: Probe | None = None  # if it is a variant of the test set
    rows: Path | None = None  # if only those are scored


@dataclass(frozen=True)
class Trained:
    label: str
    job: Train
    model: File
    tests: list[Test]
    dev: list[Test]  # in each direction, if the length penalty is to be tuned
    photo_folders: list[str]


@dataclass(frozen=True)
class Scored:
    test: Test
    test_set: str
    translation: Translation
    score: Score

    @property
    def label(self) -> str:
        return f"{self.test_set}+{self.test.probe}" if self.test.probe else self.test_set

    @property
    def direction(self) -> str:
        return f"{self.test.source}-{self.test.to}"

    def note(self, recipe: Recipe) -> str:
        """Why this score may be too good."""
        notes = {
            "dev set, not a test set": self.test.name == "dev",
            "overlap with training kept": recipe.cleaning.keep_overlap,
        }
        return "; ".join(note for note, holds in notes.items() if holds)


def plan_results(plan: Plan, run: str, trained: Trained, recipe: Recipe) -> Iterator[Scored]:
    """Plan a model's folder and translations under the name `run`, and yield the scores."""
    penalties = _length_penalties(plan, trained, recipe)
    model = PublishModel(trained.model, recipe.decoding, penalties, trained.photo_folders)
    plan.deliver(model, run=run)
    for test in trained.tests:
        job = plan_translation(plan, trained, test, recipe)
        plan.deliver(PublishTranslation(job.hypotheses, test.file), run=run, test=test.file)
        yield from plan_scores(plan, job, test, trained.model)


def plan_translation(plan: Plan, trained: Trained, test: Test, recipe: Recipe) -> Translation:
    images, device = (test.own_images, test.probe == "wrong_images"), plan.config.device
    penalty = _length_penalties(plan, trained, recipe).get(test.to)
    inputs = test.sources, test.to, trained.model, *images, recipe.decoding, penalty
    job = Translate(*inputs, device=device)
    if isinstance(trained.job, FairseqTrain):
        job = FairseqTranslate(*inputs, trained.job.python, device=device)
    return plan.add(job, f"{trained.label}-{test.file}")


def _length_penalties(plan: Plan, trained: Trained, recipe: Recipe) -> dict[str, Path]:
    """By target language. A beam of 1 leaves a penalty nothing to choose from."""
    found: dict[str, Path] = {}
    for dev in trained.dev if recipe.decoding.beam > 1 else ():
        inputs = trained.model, dev.to, dev.sources, dev.text.references, dev.own_images
        job = TuneLengthPenalty(*inputs, recipe.decoding, device=plan.config.device)
        found[dev.to] = plan.add(job, f"{trained.label}-{dev.to}").result
    return found


def plan_scores(
    plan: Plan, translation: Translation, test: Test, made_by: Path | TokeniserSpec
) -> Iterator[Scored]:
    """Published Romanian scores are often on text without its diacritics, so that is given too."""
    outputs = translation.hypotheses, translation.tokens, translation.precision
    for suffix in ("", "-no-diacritics") if base_code(test.to) == "ro" else ("",):
        job = Score(made_by, test.to, *outputs, test.text.references, test.rows, bool(suffix))
        label = translation.out.name.rsplit("-", 2)[0] + suffix
        yield Scored(test, test.name + suffix, translation, plan.add(job, label))
