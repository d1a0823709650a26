"""Users' parallel text, as jobs are given it."""

from typing import Any

from uvr_nmt.plan.workspace import Plan
from uvr_nmt.settings import Split


def parallel_text(
    plan: Plan, split: Split, languages: tuple[str, str], part: str = "all"
) -> dict[str, Any]:
    """The fields of a `ParallelText`."""
    return {
        "languages": languages,
        "source": list(map(plan.file, split.source)),
        "target": list(map(plan.file, split.target)),
        "file": list(map(plan.file, split.file)),
        "columns": split.columns,
        "image_ids": plan.optional(split.image_ids),
        "part": part,
    }
