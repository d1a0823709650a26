"""Jobs that publish a model, translate its test sets and score them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Probe, Recipe
from uvr_nmt.text.languages import base_code


@dataclass(frozen=True)
class Test:
    name: str
    text: Job  # that has its references
    sources: File
    source: str
    to: str
    file: str  # its translation's name
    own_images: dict[str, File] | None = None
    photo_folders: list[str] = field(default_factory=list)  # where those are
    probe: Probe | None = None  # if it is a variant of the test set
    rows: File | None = None  # if only those are scored


@dataclass(frozen=True)
class Trained:
    label: str
    model: File
    tests: list[Test]
    fairseq: File | None = None  # the Python that decodes, if it is not ours
    photo_folders: list[str] = field(default_factory=list)
    inputs: list[File] = field(default_factory=list)  # of its training


@dataclass(frozen=True)
class Scored:
    test: Test
    test_set: str
    translation: Job
    score: Job

    @property
    def label(self) -> str:
        return f"{self.test_set}+{self.test.probe}" if self.test.probe else self.test_set

    def note(self, recipe: Recipe) -> str:
        """Why this score may be too good."""
        notes = {
            "dev set, not a test set": self.test.name == "dev",
            "overlap with training kept": recipe.cleaning.keep_overlap,
        }
        return "; ".join(note for note, holds in notes.items() if holds)


def plan_results(plan: Plan, name: str, trained: Trained, recipe: Recipe) -> Iterator[Scored]:
    """Plan a model's folder and translations under `name`, and yield the scores."""
    model, folders = trained.model, {"photo_folders": trained.photo_folders}
    published = plan.results / "models" / name
    plan.deliver("publish_model", name, published, folders, model=model, decoding=recipe.decoding)
    for test in trained.tests:
        job = plan_translation(plan, trained, test, recipe)
        place, text = f"{name}/{test.file}", job / "hypotheses.txt"
        published = plan.results / "translations" / f"{place}.txt"
        plan.deliver("publish_translation", place, published, file=text)
        yield from plan_scores(plan, job, test, model)


def plan_translation(plan: Plan, trained: Trained, test: Test, recipe: Recipe) -> Job:
    return plan.add(
        "translate_fairseq" if trained.fairseq else "translate",
        f"{trained.label}-{test.file}",
        {"device": plan.config.device},
        model=trained.model,
        sources=test.sources,
        to=test.to,
        own_images=test.own_images,
        wrong_images=test.probe == "wrong_images",
        settings=recipe.decoding,
        **({"python": trained.fairseq} if trained.fairseq else {}),
    )


def plan_scores(
    plan: Plan, translation: Job, test: Test, made_by: File | dict[str, Any]
) -> Iterator[Scored]:
    """Published Romanian scores are often on text without its diacritics, so that is given too."""
    for suffix in ("", "-no-diacritics") if base_code(test.to) == "ro" else ("",):
        score = plan.add(
            "score",
            translation.out.name.rsplit("-", 2)[0] + suffix,
            made_by=made_by,
            language=test.to,
            hypotheses=translation / "hypotheses.txt",
            hypothesis_tokens=translation / "tokens.txt",
            precision=translation / "precision.txt",
            references=test.text / "references.jsonl",
            rows=test.rows,
            strip_diacritics=bool(suffix),
        )
        yield Scored(test, test.name + suffix, translation, score)
