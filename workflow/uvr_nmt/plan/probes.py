"""Jobs that ask what a model does with its images."""

from uvr_nmt.errors import UserError
from uvr_nmt.plan.evaluation import Test, Trained
from uvr_nmt.plan.jobs import File
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.text.languages import base_code


def plan_masking(plan: Plan, label: str, text: File, language: str, kinds: list[str]) -> File:
    if base_code(language) != "en":
        raise UserError(f"colours and nouns can be masked only in English, not in `{language}`")
    return plan.add("mask", label, text=text, kinds=kinds) / "masked.txt"


def plan_inspection(plan: Plan, trained: Trained, test: Test) -> File:
    own = test.own_images and test.own_images | {"names": test.text / "photos.txt"}
    job = plan.add(
        "inspect",
        f"{trained.label}-{test.file}",
        model=trained.model,
        sources=test.sources,
        own_images=own,
    )
    return job / "inspection.json"
