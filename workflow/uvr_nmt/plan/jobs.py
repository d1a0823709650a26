"""Jobs named by two hashes: the key, of their settings and data, and one of their code.

Equal work gets the same folder and is done once. Changed work gets a new one and overwrites
nothing. A file counts by its content, so paths, like devices and threads, stay out of the key.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from uvr_nmt.fingerprints import UserInput
from uvr_nmt.plan.code import EVERYTHING, code_digest
from uvr_nmt.stages import MODULES, OTHER_CODE, RECORD, SHARED

T = TypeVar("T")


@dataclass(frozen=True)
class File:
    """A file or folder that a job reads."""

    path: Path
    digest: str
    needs: tuple[Path, ...] = ()  # the rule outputs that provide it
    code: str = ""  # the hash of all the code that made it
    given: UserInput | None = None  # if it is the user's, and so may change during the run


@dataclass(frozen=True)
class Job:
    stage: str
    key: str
    code: str
    out: Path
    arguments: dict[str, Any]

    def __truediv__(self, name: str) -> File:
        """One of this job's outputs."""
        return self.inside(name, self.out / name)

    def folder(self, *outputs: str) -> File:
        """This job's folder, for a reader of those outputs."""
        return File(self.out, self.key, tuple(self.out / name for name in outputs), self.code)

    def inside(self, name: str, output: Path | None = None) -> File:
        """Something that the rule does not declare. `output`, or else the whole folder, vouches."""
        return File(self.out / name, f"{self.key}/{name}", (output or self.out,), self.code)

    @property
    def inputs(self) -> list[File]:
        return list(files_in(self.arguments))

    @property
    def needs(self) -> list[str]:
        return sorted({str(path) for file in self.inputs for path in file.needs})

    def call(self, record: bool = False, cache: Path | None = None) -> str:
        """What `python -m uvr_nmt.stages` takes."""
        given = {file.given: file.digest for file in self.inputs if file.given}
        call = {
            "given": list(given.items()),
            "stage": self.stage,
            "arguments": {"out": self.out, **self.arguments},
            "record": self.out / RECORD if record else None,
            "cached": cache / self.stage / self.out.name
            if cache and self.stage in SHARED
            else None,
        }
        return _to_json(call, lambda file: str(file.path))


def key_of(stage: str, arguments: dict[str, Any]) -> str:
    """What is unset or off does not count, so that adding a setting changes no key."""
    text = _to_json([stage, _without_unset(arguments)], lambda file: file.digest)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def code_of(stage: str, arguments: dict[str, Any]) -> str:
    others = [(module, EVERYTHING) for module in OTHER_CODE.get(stage, ())]
    own = code_digest((f"uvr_nmt.stages.{MODULES[stage]}", stage), *others)
    upstream = sorted({file.code for file in files_in(arguments)} - {""})
    return hashlib.sha256(repr([own, upstream]).encode()).hexdigest()[:8]


def as_seen_by_job(kind: type[T], fields: dict[str, Any]) -> T:
    return TypeAdapter(kind).validate_json(_to_json(fields, lambda file: str(file.path)))


def files_in(value: Any) -> Iterator[File]:
    if isinstance(value, File):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from files_in(item)


def _without_unset(value: Any) -> Any:
    value = _fields(value) if is_dataclass(value) and not isinstance(value, File) else value
    if isinstance(value, dict):
        return {k: _without_unset(v) for k, v in value.items() if v is not None and v is not False}
    return list(map(_without_unset, value)) if isinstance(value, list | tuple) else value


def _fields(section: Any) -> dict[str, Any]:
    return {field.name: getattr(section, field.name) for field in fields(section)}


def _to_json(value: Any, show: Callable[[File], str]) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, File):
            return show(item)
        return _fields(item) if is_dataclass(item) else os.fspath(item)

    return json.dumps(value, default=plain, sort_keys=True)
