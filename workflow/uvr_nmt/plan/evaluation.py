"""Jobs that publish a model, translate its test sets and score them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Recipe
from uvr_nmt.text.languages import base_code


@dataclass(frozen=True)
class Test:
    name: str
    text: Job  # that has its sources and references
    source: str
    to: str
    file: str  # its translation's name
    own_images: dict[str, File] | None = None


@dataclass(frozen=True)
class Trained:
    label: str
    model: File
    tests: list[Test]
    fairseq: File | None = None  # the Python that decodes, if it is not ours
    photo_folders: list[str] = field(default_factory=list)


def plan_results(
    plan: Plan, name: str, trained: Trained, recipe: Recipe
) -> Iterator[tuple[Test, str, File]]:
    """Plan a model's folder and translations under `name`, and yield the scores."""
    model, folders = trained.model, {"photo_folders": trained.photo_folders}
    published = plan.results / "models" / name
    plan.deliver("publish_model", name, published, folders, model=model, decoding=recipe.decoding)
    for test in trained.tests:
        job = plan_translation(plan, trained, test, recipe)
        place, text = f"{name}/{test.file}", job / "hypotheses.txt"
        published = plan.results / "translations" / f"{place}.txt"
        plan.deliver("publish_translation", place, published, file=text)
        yield from ((test, *score) for score in plan_scores(plan, job, test, model, recipe))


def plan_translation(plan: Plan, trained: Trained, test: Test, recipe: Recipe) -> Job:
    return plan.add(
        "translate_fairseq" if trained.fairseq else "translate",
        f"{trained.label}-{test.file}",
        {"device": plan.config.device},
        model=trained.model,
        sources=test.text / "sources.txt",
        to=test.to,
        own_images=test.own_images,
        settings=recipe.decoding,
        **({"python": trained.fairseq} if trained.fairseq else {}),
    )


def plan_scores(
    plan: Plan, translation: Job, test: Test, model: File | None, recipe: Recipe
) -> Iterator[tuple[str, File]]:
    """Published Romanian scores are often on text without its diacritics, so that is given too."""
    for suffix in ("", "-no-diacritics") if base_code(test.to) == "ro" else ("",):
        score = plan.add(
            "score",
            translation.out.name.rsplit("-", 2)[0] + suffix,
            made_by=model or recipe.tokenising,
            language=test.to,
            hypotheses=translation / "hypotheses.txt",
            hypothesis_tokens=translation / "tokens.txt",
            references=test.text / "references.jsonl",
            strip_diacritics=bool(suffix),
        )
        yield test.name + suffix, score / "score.json"
