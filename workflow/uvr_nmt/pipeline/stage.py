"""How a stage is declared.

A stage is a frozen dataclass. Its fields are its inputs and settings, its `Output`s name the files
that it writes, its `rule` tells Snakemake how to run it, and `run` does the work. A job is one
instance, in a folder named by two hashes: the key, of its fields, and one of its code. So equal
work is done once, and changed work overwrites nothing.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from pathlib import Path, PosixPath
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    get_origin,
    overload,
)

from uvr_nmt.pipeline.code import code_digest
from uvr_nmt.pipeline.fingerprints import UserInput
from uvr_nmt.util.reading import COMPRESSED
from uvr_nmt.vision.folder import list_files

T = TypeVar("T")
Unkeyed = Annotated[T, "unkeyed"]  # a field that cannot change the result, such as the device

RECORD = "job.json"
# Stages that can find bad input run first, so that nobody waits for a training to hear of it.
CHECKS_TEXT, CHECKS_PHOTOS = 20, 10
STAGES: dict[str, type["Stage"]] = {}  # by the name of the rule that each declares


class File(PosixPath):
    """A path as the planner has it. A key counts its `digest`, so its place does not matter."""

    digest: str = ""
    code: str = ""  # the hash of all the code that made it
    maker: "Stage | None" = None
    given: UserInput | None = None  # if it is the user's, and so may change during the run

    @classmethod
    def of(
        cls,
        path: Path,
        digest: str,
        code: str = "",
        maker: "Stage | None" = None,
        given: UserInput | None = None,
    ) -> Self:
        file = cls(path)
        file.digest, file.code, file.maker, file.given = digest, code, maker, given
        return file

    @property
    def needs(self) -> list[str]:
        """The rule outputs that must exist before it does."""
        outputs = self.maker.outputs if self.maker else []
        return [str(self)] if str(self) in outputs else outputs


@dataclass(frozen=True)
class Output:
    """A file in a job's folder. On a job, this attribute gives its path."""

    name: str  # which may have a field of the stage in braces
    # Snakemake deletes a rule's outputs before it starts, unless they are only to be updated.
    # It knows nothing of an undeclared one, so the job's other outputs stand for that.
    kind: Literal["file", "directory", "updated", "undeclared"] = "file"

    @overload
    def __get__(self, job: None, stage: type) -> Self: ...
    @overload
    def __get__(self, job: "Stage", stage: type) -> File: ...
    def __get__(self, job: "Stage | None", stage: type) -> Self | File:
        return self if job is None else job.inside(self.name.format_map(vars(job)))


class Cost(NamedTuple):
    """Memory, time and disk space: each a fixed part, and a part for each MB of input."""

    mb: int = 2000
    mb_per_mb: float = 0
    minutes: int = 10
    minutes_per_mb: float = 0.005
    disk_mb: float = 0.1
    disk_per_mb: float = 0


@dataclass(frozen=True)
class Rule:
    name: str
    cost: Cost = Cost()
    local: bool = False  # too small to submit to a cluster
    all_cores: bool = False
    priority: int = 0
    cached: bool = False  # shared between projects, through SNAKEMAKE_OUTPUT_CACHE
    place: Literal["work", "downloads", "results"] = "work"
    folder: str = ""  # in the results, for a rule whose outputs have a fixed place there


@dataclass(frozen=True, kw_only=True)
class Stage:
    rule: ClassVar[Rule]  # a subclass that inherits it is another way to do the same job
    other_code: ClassVar[tuple[str, ...]] = ()  # modules that it runs without importing them

    # The plan fills these in.
    out: Unkeyed[Path] = Path()
    key: Unkeyed[str] = ""
    code: Unkeyed[str] = ""

    def __init_subclass__(cls) -> None:
        if "rule" in vars(cls):
            STAGES[cls.rule.name] = cls

    def run(self) -> None:
        raise NotImplementedError

    @classmethod
    def declared_outputs(cls) -> dict[str, Output]:
        found = {name: x for base in reversed(cls.__mro__) for name, x in vars(base).items()}
        return {n: x for n, x in found.items() if isinstance(x, Output) and x.kind != "undeclared"}

    def inside(self, name: str) -> File:
        return File.of(self.out / name, f"{self.key}/{name}", self.code, maker=self)

    @property
    def folder(self) -> File:
        """For a reader of several of its outputs."""
        return self.inside("")

    @cached_property
    def outputs(self) -> list[str]:
        """The job is done once these exist."""
        return [str(getattr(self, name)) for name in self.declared_outputs()]

    @property
    def inputs(self) -> list[File]:
        return list(files_in(self))

    @property
    def named_needs(self) -> dict[str, list[str]]:
        """For each field, the outputs of the jobs that make its files."""
        found = {
            name: sorted({need for file in files_in(value) for need in file.needs})
            for name, value in _values(self).items()
        }
        return {name: needs for name, needs in found.items() if needs}

    @property
    def needs(self) -> list[str]:
        return sorted({need for needs in self.named_needs.values() for need in needs})

    def call(self, cache: Path | None = None) -> str:
        """What `python -m uvr_nmt.pipeline` takes."""
        given = {file.given: file.digest for file in self.inputs if file.given}
        shared = cache / self.rule.name / self.out.name if cache and self.rule.cached else None
        stage = [type(self).__module__, type(self).__name__]
        call = {"stage": stage, "fields": self, "given": list(given.items()), "shared": shared}
        return _to_json(call, os.fspath)

    # The estimates, like the rule, are no part of a stage's code hash.

    def estimate_memory(self) -> float:
        return self.rule.cost.mb + self.rule.cost.mb_per_mb * megabytes(self.inputs)

    def estimate_minutes(self) -> float:
        return self.rule.cost.minutes + self.rule.cost.minutes_per_mb * megabytes(self.inputs)

    def estimate_output(self) -> float:
        """In MB, before its inputs exist."""
        cost = self.rule.cost
        return cost.disk_mb + (cost.disk_per_mb and cost.disk_per_mb * expected_size(self.inputs))

    def estimate_share(self, files: int) -> float:
        """Of its output, that a reader of so many of its files reads."""
        return 1

    @cached_property
    def output_size(self) -> float:
        return self.estimate_output()


@dataclass(frozen=True, kw_only=True)
class DeviceStage(Stage):
    """The runner gives each of its processes a device, and puts that in `device`."""

    device: Unkeyed[str]
    processes: Unkeyed[int] = 1


def key_of(name: str, value: Any) -> str:
    """What is unset or off does not count, so that adding a setting changes no key."""

    def digest(path: Path) -> str:
        if not (isinstance(path, File) and path.digest):
            raise TypeError(f"{path} must come from the plan, which knows its content")
        return path.digest

    return hashlib.sha256(_to_json([name, _keyed(value)], digest).encode()).hexdigest()[:12]


def code_of(job: Stage) -> str:
    """Of the job's own code, and of all that made its inputs."""
    own = code_digest(type(job).__module__, type(job).__name__, job.other_code)
    upstream = sorted({file.code for file in files_in(_keyed(job))} - {""})
    return hashlib.sha256(repr([own, upstream]).encode()).hexdigest()[:8]


def files_in(value: Any) -> Iterator[File]:
    if isinstance(value, File):
        yield value
    elif is_dataclass(value):
        yield from files_in(_values(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from files_in(item)


def megabytes(paths: Iterable[Path]) -> float:
    """Of those that exist by now, as they would be unpacked."""
    total = 0
    for path in set(paths):
        if path.is_dir():
            total += sum(stat.st_size for _, stat in list_files(path))
        elif path.exists():
            total += path.stat().st_size * (4 if path.suffix in COMPRESSED else 1)
    return total / 1e6


def expected_size(files: list[File]) -> float:
    """In MB, once they all exist. Several files of one job count as its output, once."""
    makers = {file.maker.out: file.maker for file in files if file.maker}
    return megabytes(file for file in files if not file.maker) + sum(
        maker.output_size * maker.estimate_share(len({x for x in files if x.maker is maker}))
        for maker in makers.values()
    )


def _values(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _keyed(value: Any) -> Any:
    if is_dataclass(value):
        keyed = (field.name for field in fields(value) if get_origin(field.type) is not Annotated)
        value = {name: getattr(value, name) for name in keyed}
    if isinstance(value, dict):
        return {k: _keyed(v) for k, v in value.items() if v is not None and v is not False}
    return list(map(_keyed, value)) if isinstance(value, list | tuple) else value


def _to_json(value: Any, show: Callable[[Path], str]) -> str:
    def plain(item: Any) -> Any:
        return _values(item) if is_dataclass(item) else show(item)

    return json.dumps(value, default=plain, sort_keys=True)
