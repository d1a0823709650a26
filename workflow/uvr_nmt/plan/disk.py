"""What a run has still to write and to fetch. The sizes are estimates, in MB."""

import shutil
from functools import cache
from pathlib import Path

from uvr_nmt.corpora.sources import MEGABYTES
from uvr_nmt.plan.jobs import File, Job
from uvr_nmt.plan.resources import megabytes, parameters
from uvr_nmt.plan.workspace import Plan
from uvr_nmt.visual.folder import list_files

# A stage's output, as a share of its input. The others write little.
SHARES = {
    "tokenise": 1.1,
    "mask": 0.5,
    "binarise": 0.9,
    "monolingual": 2,
    "teacher": 1,
    "import_features": 1,
    "join_features": 1,
    "control_features": 1,
}
FIXED = {"resnet": 102, "fairseq_env": 5000, "word_vectors": 30, "align": 30}
PHOTO, FEATURES, SENTENCE_PAIR = 0.15, 4096e-6, 250e-6
ABSENT_PHOTOS = 30_000
VOCABULARY = 30_000  # where no merges say better


def disk_notice(plan: Plan) -> str | None:
    sizes = Sizes(plan)
    todo = [job for job in plan if not job.out.exists()]
    downloads = [job for job in todo if job.out.is_relative_to(plan.downloads)]
    needs = {
        plan.results: sum(map(sizes.written, todo)) - sum(map(sizes.written, downloads)),
        # An archive lies beside its members until they are unpacked.
        plan.downloads: sum(map(sizes.written, downloads)) + max(map(_fetched, todo), default=0),
    }
    places = [
        f"{_worded(size)} in {folder} ({_worded(_free(folder))} is free)"
        for folder, size in needs.items()
        if size >= 1
    ]
    if not places:
        return None
    fetched = sum(map(_fetched, todo))
    tail = f" It downloads {_worded(fetched)}." if fetched >= 1 else ""
    return f"The whole run needs about {', and '.join(places)}.{tail}"


def by_hand_notice(plan: Plan) -> str | None:
    if not plan.by_hand:
        return None
    return "\n\n".join(["To fetch by hand:", *(plan.missing[path] for path in plan.by_hand)]) + "\n"


class Sizes:
    def __init__(self, plan: Plan) -> None:
        self.maker = plan.maker
        self._sizes: dict[Path, float] = {}

    def written(self, job: Job) -> float:
        """Its outputs, and what a training keeps to resume from."""
        training = job.arguments.get("job")
        keeps_state = training and training["settings"].schedule == "inverse_sqrt"
        return self._output(job) + (4 * self._weights(job) if keeps_state else 0)

    def _output(self, job: Job) -> float:
        if job.out not in self._sizes:
            self._sizes[job.out] = self._estimate(job)
        return self._sizes[job.out]

    def _estimate(self, job: Job) -> float:
        arguments = job.arguments
        match job.stage:
            case "fetch":
                return MEGABYTES.get(arguments["download"].name, (1, 1))[1]
            case "features":
                return FEATURES * self._photos(arguments["folder"])
            case "retrieve":
                pairs = self._of([arguments["source"]]) / SENTENCE_PAIR
                return pairs * arguments["settings"].m * 4e-6
            case "train" | "train_fairseq":
                training = arguments["job"]
                kept = training["train"]["features"] if training["table"] else training["resnet"]
                return self._weights(job) + self._of([kept] if kept else [])
            case "train_unsupervised":
                return self._weights(job) * (1 + arguments["settings"].iterations)
            case "restore_model":
                return megabytes([File(arguments["published"], "")])
            case "publish_model":
                return self._of(job.inputs)
            case stage if stage in SHARES:
                return SHARES[stage] * self._of(job.inputs)
        return FIXED.get(job.stage, 0.1)

    def _of(self, files: list[File]) -> float:
        """A job's files count as all of its output, once. An archive's count as their share."""
        made = {self.maker(n).out: self.maker(n) for file in files for n in file.needs}
        total = megabytes(file for file in files if not file.needs)
        for job in made.values():
            members = job.arguments["download"].members if job.stage == "fetch" else ()
            used = len({file.path for file in files if job.out in file.needs})
            total += self._output(job) * (used / len(members) if members else 1)
        return total

    def _weights(self, job: Job) -> float:
        training = job.arguments.get("job", job.arguments)
        learned = (self.maker(n) for file in training.get("subwords", ()) for n in file.needs)
        vocabulary = next((bpe.arguments["settings"].merges for bpe in learned), VOCABULARY)
        return parameters(training, vocabulary) * 4e-6

    def _photos(self, folder: File) -> float:
        if folder.path.is_dir():
            return _count(folder.path)
        return self._of([folder]) / PHOTO if folder.needs else ABSENT_PHOTOS


def _fetched(job: Job) -> float:
    return MEGABYTES.get(job.arguments["download"].name, (1, 1))[0] if job.stage == "fetch" else 0


@cache
def _count(folder: Path) -> int:
    return sum(1 for _ in list_files(folder))


def _free(folder: Path) -> float:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return shutil.disk_usage(existing).free / 1e6


def _worded(size: float) -> str:
    return f"{size:,.0f} MB" if size < 1000 else f"{size / 1000:,.1f} GB"
