"""The jobs of a run, and where their inputs and outputs lie."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from uvr_nmt.corpora import catalog
from uvr_nmt.errors import UserError
from uvr_nmt.plan.jobs import File, Job, fingerprint, key_of
from uvr_nmt.settings import Config


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.data_dir = config.data_dir.expanduser()
        self.results = config.results_dir.expanduser() / config.name
        self.work = self.results / "work"
        self.downloads = (config.cache_dir or user_cache_path("uvr-nmt")).expanduser()
        self.jobs: dict[str, dict[str, Job]] = defaultdict(dict)  # by stage, then by wildcard
        self.targets: list[str] = []
        self._found: dict[Path, File] = {}

    def add(
        self,
        stage: str,
        label: str,
        unkeyed: dict[str, Any] | None = None,
        root: Path | None = None,
        **arguments: Any,
    ) -> Job:
        """A job in `work/STAGE/LABEL-KEY`. Jobs with equal arguments must have equal labels."""
        key = key_of(stage, arguments)
        name = f"{label}-{key}"
        job = Job(stage, key, (root or self.work / stage) / name, arguments | (unkeyed or {}))
        return self.jobs[stage].setdefault(name, job)

    def deliver(self, stage: str, name: str, out: Path, **arguments: Any) -> None:
        """A job whose output has a fixed place, where users look for it."""
        job = Job(stage, key_of(stage, arguments), out, arguments)
        if self.jobs[stage].setdefault(name, job).key != job.key:
            raise UserError(
                f"two experiments would both write {out}, with different settings. "
                "Give one of them a system of its own, under `systems`."
            )
        self.targets.append(str(out))

    def file(self, path: Path) -> File:
        """The file or folder that is at `path`, or else the job that can make its stand-in."""
        if path not in self._found:
            self._found[path] = self._find(path.expanduser())
        return self._found[path]

    def optional(self, path: Path | None) -> File | None:
        return self.file(path) if path else None

    def _find(self, path: Path) -> File:
        try:
            return File(path, fingerprint(path))
        except FileNotFoundError:
            pass
        except OSError as error:
            raise UserError(f"{path}: cannot be read ({error.strerror})") from None
        if path.is_relative_to(self.data_dir / catalog.DEMO):
            return self.add("demo", catalog.DEMO).inside(path.name)
        for name, download in catalog.DOWNLOADS.items():
            if path == self.data_dir / name:
                unkeyed = {"by_hand": path, "mirror": self.config.mirror}
                job = self.add("download", path.name, unkeyed, self.downloads, download=download)
                if download.member:
                    return job.inside(download.member)
                return replace(job.inside(path.name), digest=download.sha256)
        advice = catalog.how_to_get(self.data_dir, path)
        raise UserError(f"{path}: no such file or folder\n{advice}".strip())
