"""The jobs of a run, and where their inputs and outputs lie."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from platformdirs import user_cache_path

from uvr_nmt.corpora import catalog, sources
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import MANIFEST, Manifest
from uvr_nmt.pipeline.fingerprints import InputKind, UserInput
from uvr_nmt.pipeline.stage import RECORD, File, Stage, code_of, key_of
from uvr_nmt.pipeline.stages.sources import Demo, Fetch
from uvr_nmt.pipeline.stages.training import RestoreModel, Train
from uvr_nmt.settings import Config

S = TypeVar("S", bound=Stage)


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.data_dir = config.data_dir.expanduser()
        self.corpora = catalog.corpora(self.data_dir) | config.corpora
        self.results = config.results_dir.expanduser() / config.name
        self.work = self.results / "work"
        self.downloads = (config.cache_dir or user_cache_path("uvr-nmt")).expanduser()
        self.memory = self.downloads / "fingerprints"
        self.started = datetime.now(UTC)
        self.record = self.results / f"runs/{self.started:%Y%m%d-%H%M%S}.json"
        self.jobs: dict[str, dict[str, Stage]] = defaultdict(dict)  # by rule, then by wildcards
        self.found: dict[UserInput, File] = {}
        self.uses: dict[str, dict[str, list[str]]] = {}  # by file and then by purpose, the systems
        self.missing: dict[Path, str] = {}  # with what to tell the user

    def __iter__(self) -> Iterator[Stage]:
        return (job for jobs in self.jobs.values() for job in jobs.values())

    def of(self, stage: type[S]) -> list[S]:
        return [job for job in self if isinstance(job, stage)]

    @property
    def targets(self) -> list[str]:
        return [path for job in self if job.rule.place == "results" for path in job.outputs]

    @property
    def by_hand(self) -> list[Path]:
        """The missing folders of public photos, which cannot be downloaded."""
        return [path for path in self.missing if sources.how_to_get(self.data_dir, path)]

    def add(self, job: S, label: str) -> S:
        """Give it a folder, `RULE/LABEL-KEY-CODE`. Equal jobs need equal labels."""
        job = self._placed(job, label)
        return cast(S, self.jobs[job.rule.name].setdefault(job.out.name, job))

    def deliver(self, job: S, **wildcards: str) -> S:
        """Add a job whose outputs have a fixed place, where users look for them."""
        out, key = self.results / job.rule.folder.format(**wildcards), key_of(job.rule.name, job)
        job = replace(job, out=out, key=key, code=code_of(job))
        if self.jobs[job.rule.name].setdefault("/".join(wildcards.values()), job).key != key:
            raise UserError(
                f"two experiments would both write {out}, with different settings. "
                "Give one of them a system of its own, under `systems`."
            )
        return job

    def add_model(self, job: Train, label: str, restorable: bool = True) -> File:
        """A training job's model, or a finished one in its place.

        That is its published copy if `work/` was deleted, or with `keep_models` one by older code.
        """
        job = self._placed(job, label)
        older = list(job.out.parent.glob(f"{label}-{job.key}-*/{RECORD}"))
        if self.config.keep_models and older and not job.record.exists():
            out = max(older, key=lambda record: record.stat().st_mtime).parent
            return File.of(out / job.model.name, job.model.digest, out.name.rpartition("-")[2])
        restored = restorable and not job.out.exists() and self._restore(job)
        return (restored or self.add(job, label)).model

    def file(self, path: Path, kind: InputKind = "any", listing: Captions | None = None) -> File:
        """The file or folder that is at `path`, or else the download that stands in for it."""
        given = UserInput(path.expanduser(), self.memory, kind, listing)
        if given not in self.found:
            self.found[given] = self._find(given)
        return self.found[given]

    def optional(self, path: Path | None) -> File | None:
        return self.file(path) if path else None

    def note_use(self, files: object, purpose: str, system: str) -> None:
        systems = self.uses.setdefault(str(files), {}).setdefault(purpose, [])
        systems += [system] * (system not in systems)

    def _placed(self, job: S, label: str) -> S:
        rule, key = job.rule, key_of(job.rule.name, job)
        if rule.place == "downloads":  # a pinned file is the same whatever code fetched it
            return replace(job, out=self.downloads / rule.name / f"{label}-{key}", key=key)
        code = code_of(job)
        return replace(job, out=self.work / rule.name / f"{label}-{key}-{code}", key=key, code=code)

    def _restore(self, training: Train) -> RestoreModel | None:
        """A job with the training's key and code, so that nothing after it changes."""
        wanted = training.out.name
        for name, folder in self._published.items():
            older = self.config.keep_models and name.rpartition("-")[0] == wanted.rpartition("-")[0]
            if name == wanted or (older and wanted not in self._published):
                out, code = self.work / RestoreModel.rule.name / name, name.rpartition("-")[2]
                job = RestoreModel(folder, out=out, key=training.key, code=code)
                self.jobs[job.rule.name][name] = job
                return job
        return None

    @cached_property
    def _published(self) -> dict[str, Path]:
        """The models in the results folder, by the name of the job that trained each."""
        found, places = {}, ("work/restore_model/*/model", "models/*/*/seed*")
        for path in (x for at in places for x in sorted(self.results.glob(f"{at}/{MANIFEST}"))):
            with suppress(UserError):  # a damaged one is trained again
                found[str(Manifest.load(path.parent).training.get("job"))] = path.parent
        return found

    def _find(self, given: UserInput) -> File:
        path = given.path
        try:
            return File.of(path, given.fingerprint(), given=given)
        except FileNotFoundError:
            advice = sources.how_to_get(self.data_dir, path)
            problem = f"{path}: no such file or folder\n{advice}".strip()
        except OSError as error:
            problem = f"{path}: cannot be read ({error.strerror})"
        if path.is_relative_to(self.data_dir / catalog.DEMO):
            demo = self.add(Demo(), catalog.DEMO)
            return demo.inside(f"{demo.data.name}/{path.name}")
        if path.is_relative_to(self.data_dir):
            name = path.relative_to(self.data_dir)
            if download := sources.DOWNLOADS.get(name.as_posix()):
                return self._download(name, download)
        self.missing[path] = problem
        return File.of(path, str(path))

    def _download(self, name: Path, download: sources.Download) -> File:
        sha256 = self.config.checksums.get(download.name, download.sha256)
        by_hand = self.data_dir / (name.parts[0] if download.members else name)
        fetch = Fetch(replace(download, sha256=sha256), by_hand, self.config.mirror)
        job = self.add(fetch, download.name)
        if download.members:
            return job.inside(Path(*name.parts[1:]).as_posix())
        return File.of(job.out / download.name, sha256, maker=job)
