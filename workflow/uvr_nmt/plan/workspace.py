"""The jobs of a run, and where their inputs and outputs lie."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_cache_path

from uvr_nmt.corpora import catalog, sources
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.fingerprints import UserInput
from uvr_nmt.model_folder.manifest import MANIFEST, Manifest
from uvr_nmt.plan.jobs import File, Job, code_of, key_of
from uvr_nmt.settings import Config
from uvr_nmt.stages import PUBLISHED, RECORD, RULES


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.data_dir = config.data_dir.expanduser()
        self.results = config.results_dir.expanduser() / config.name
        self.work = self.results / "work"
        self.downloads = (config.cache_dir or user_cache_path("uvr-nmt")).expanduser()
        self.memory = self.downloads / "fingerprints"
        self.started = datetime.now(UTC)
        self.record = self.results / f"runs/{self.started:%Y%m%d-%H%M%S}.json"
        self.jobs: dict[str, dict[str, Job]] = defaultdict(dict)  # by rule, then by wildcard
        self.targets: list[str] = []
        self.found: dict[UserInput, File] = {}
        self.missing: dict[Path, str] = {}  # with what to tell the user

    def __iter__(self) -> Iterator[Job]:
        return (job for jobs in self.jobs.values() for job in jobs.values())

    @property
    def by_hand(self) -> list[Path]:
        """The missing folders of public photos, which cannot be downloaded."""
        return [path for path in self.missing if sources.how_to_get(self.data_dir, path)]

    def maker(self, need: Path) -> Job:
        """The job whose folder is `need`, or holds it."""
        found = (self.jobs.get(p.parent.name, {}).get(p.name) for p in (need, need.parent))
        return next(job for job in found if job)

    def add(
        self, stage: str, label: str, unkeyed: dict[str, Any] | None = None, **arguments: Any
    ) -> Job:
        """A job in `work/RULE/LABEL-KEY-CODE`. Jobs with equal arguments need equal labels."""
        job = self._job(stage, label, unkeyed, arguments)
        return self.jobs[job.out.parent.name].setdefault(job.out.name, job)

    def add_model(
        self,
        stage: str,
        label: str,
        unkeyed: dict[str, Any],
        restorable: bool = True,
        **arguments: Any,
    ) -> File:
        """A training job's model, or a finished one in its place.

        That is its published copy if `work/` was deleted, or with `keep_models` one by older code.
        """
        job = self._job(stage, label, unkeyed, arguments)
        older = list(job.out.parent.glob(f"{label}-{job.key}-*/{RECORD}"))
        if self.config.keep_models and older and not (job.out / RECORD).exists():
            out = max(older, key=lambda record: record.stat().st_mtime).parent
            return File(out / "model", f"{job.key}/model", code=out.name.rpartition("-")[2])
        if restorable and not job.out.exists() and (restored := self._restore(job)):
            return restored.inside("model", restored.out / RECORD)
        # Snakemake deletes a rule's outputs before it starts, so only the record is declared.
        return self.add(stage, label, unkeyed, **arguments).inside("model", job.out / RECORD)

    def add_download(
        self, stage: str, label: str, unkeyed: dict[str, Any], **arguments: Any
    ) -> Job:
        """A job in the user's cache. A pinned file is the same whatever code fetched it."""
        key = key_of(stage, arguments)
        job = Job(stage, key, "", self.downloads / stage / f"{label}-{key}", arguments | unkeyed)
        return self.jobs[stage].setdefault(job.out.name, job)

    def deliver(
        self, stage: str, name: str, out: Path, unkeyed: dict | None = None, **arguments: Any
    ) -> None:
        """A job whose output has a fixed place, where users look for it."""
        key, code = key_of(stage, arguments), code_of(stage, arguments)
        job = Job(stage, key, code, out, arguments | (unkeyed or {}))
        if self.jobs[stage].setdefault(name, job).key != job.key:
            raise UserError(
                f"two experiments would both write {out}, with different settings. "
                "Give one of them a system of its own, under `systems`."
            )
        self.targets.append(str(self.target(job)))

    def target(self, job: Job) -> Path:
        """The output that a delivering job's rule declares."""
        return job.out / PUBLISHED if job.stage == "publish_model" else job.out

    def file(
        self,
        path: Path,
        kind: Literal["any", "photos", "model"] = "any",
        listing: Captions | None = None,
    ) -> File:
        """The file or folder that is at `path`, or else the job that can make its stand-in."""
        given = UserInput(path.expanduser(), self.memory, kind, listing)
        if given not in self.found:
            self.found[given] = self._find(given)
        return self.found[given]

    def optional(self, path: Path | None) -> File | None:
        return self.file(path) if path else None

    def _job(self, stage: str, label: str, unkeyed: dict | None, arguments: dict[str, Any]) -> Job:
        key, code = key_of(stage, arguments), code_of(stage, arguments)
        out = self.work / RULES.get(stage, stage) / f"{label}-{key}-{code}"
        return Job(stage, key, code, out, arguments | (unkeyed or {}))

    def _restore(self, training: Job) -> Job | None:
        """A job with the training's key and code, so that nothing after it changes."""
        wanted = training.out.name
        for name, folder in self._published.items():
            older = self.config.keep_models and name.rpartition("-")[0] == wanted.rpartition("-")[0]
            if name == wanted or (older and wanted not in self._published):
                out, code = self.work / "restore_model" / name, name.rpartition("-")[2]
                job = Job("restore_model", training.key, code, out, {"published": folder})
                return self.jobs[job.stage].setdefault(name, job)
        return None

    @cached_property
    def _published(self) -> dict[str, Path]:
        """The models in the results folder, by the name of the job that trained each."""
        found = {}
        places = "work/restore_model/*/model", "models/*/*/seed*"
        for path in (x for at in places for x in sorted(self.results.glob(f"{at}/{MANIFEST}"))):
            with suppress(UserError):  # a damaged one is trained again
                found[str(Manifest.load(path.parent).training.get("job"))] = path.parent
        return found

    def _find(self, given: UserInput) -> File:
        path = given.path
        try:
            return File(path, given.fingerprint(), given=given)
        except FileNotFoundError:
            advice = sources.how_to_get(self.data_dir, path)
            problem = f"{path}: no such file or folder\n{advice}".strip()
        except OSError as error:
            problem = f"{path}: cannot be read ({error.strerror})"
        if path.is_relative_to(self.data_dir / catalog.DEMO):
            return self.add("demo", catalog.DEMO).inside(path.name)
        if path.is_relative_to(self.data_dir):
            name = path.relative_to(self.data_dir)
            if download := sources.DOWNLOADS.get(name.as_posix()):
                return self._download(name, download)
        self.missing[path] = problem
        return File(path, str(path))

    def _download(self, name: Path, download: sources.Download) -> File:
        download = replace(
            download, sha256=self.config.checksums.get(download.name, download.sha256)
        )
        by_hand = self.data_dir / (name.parts[0] if download.members else name)
        unkeyed = {"by_hand": by_hand, "mirror": self.config.mirror}
        job = self.add_download("fetch", download.name, unkeyed, download=download)
        if download.members:
            return job.inside(Path(*name.parts[1:]).as_posix())
        return replace(job.inside(download.name), digest=download.sha256)
