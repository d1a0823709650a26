"""Jobs that publish a model, translate its test sets and score them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Recipe
from uvr_nmt.text.languages import base_code


@dataclass(frozen=True)
class Test:
    text: Job  # that has its sources and references
    to: str
    own_images: dict[str, File] | None = None


@dataclass(frozen=True)
class Trained:
    label: str
    model: File
    tests: dict[str, Test]
    fairseq: File | None = None  # the Python that decodes, if it is not ours
    photo_folders: list[str] = field(default_factory=list)


def plan_results(
    plan: Plan, name: str, trained: Trained, recipe: Recipe
) -> Iterator[tuple[str, File]]:
    """Plan a model's folder and translations under `name`, and yield each test set's score."""
    model, folders = trained.model, {"photo_folders": trained.photo_folders}
    published = plan.results / "models" / name
    plan.deliver("publish_model", name, published, folders, model=model, decoding=recipe.decoding)
    for test_name, test in trained.tests.items():
        label = f"{trained.label}-{test_name}"
        translation = plan.add(
            "translate_fairseq" if trained.fairseq else "translate",
            label,
            {"device": plan.config.device},
            model=model,
            sources=test.text / "sources.txt",
            to=test.to,
            own_images=test.own_images,
            settings=recipe.decoding,
            **({"python": trained.fairseq} if trained.fairseq else {}),
        )
        hypotheses = translation / "hypotheses.txt"
        published = plan.results / "translations" / name / f"{test_name}.txt"
        plan.deliver("publish_translation", f"{name}/{test_name}", published, file=hypotheses)
        # Published Romanian scores are often on text without its diacritics.
        for suffix in ("", "-no-diacritics") if base_code(test.to) == "ro" else ("",):
            score = plan.add(
                "score",
                label + suffix,
                model=model,
                language=test.to,
                hypotheses=hypotheses,
                hypothesis_tokens=translation / "tokens.txt",
                references=test.text / "references.jsonl",
                strip_diacritics=bool(suffix),
            )
            yield test_name + suffix, score / "score.json"
