"""Checking each setting's type and bounds, in words that a user can act on."""

import dataclasses
import difflib
from collections.abc import Iterator, Mapping
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from uvr_nmt import settings
from uvr_nmt.config.files import Raw
from uvr_nmt.errors import UserError

T = TypeVar("T")


def validate(kind: type[T], raw: Raw) -> T:
    try:
        return TypeAdapter(kind).validate_python(raw)
    except ValidationError as error:
        raise UserError("\n".join(dict.fromkeys(_explain(error.errors())))) from None


def _explain(errors: list[ErrorDetails]) -> Iterator[str]:
    for error in errors:
        last = error["loc"][-1]
        if last == "str" and isinstance(error["input"], Mapping):
            continue  # `images` is a name or a mapping, and was given as a mapping
        if last == "literal['auto']":
            continue  # the other kind of value is reported
        if error["type"] == "too_short" and error["input"]:
            continue  # its items were refused, and are reported
        where = ".".join(
            str(part) for part in error["loc"] if part not in ("str", "int", "Collection")
        )
        if error["type"] == "unexpected_keyword_argument":
            yield f"unknown setting `{where}`{_suggestion(str(last))}"
        elif error["type"] == "missing":
            yield f"`{where}` is missing"
        elif error["type"] == "string_type" and isinstance(error["input"], bool):
            yield f"`{where}`: YAML reads no, yes, on and off as true or false. Put it in quotes."
        elif error["type"] == "dataclass_type":
            yield f"`{where}` must be a mapping of settings, not {error['input']!r}"
        else:
            yield f"`{where}`: {error['msg']}, not {error['input']!r}"


def _suggestion(key: str) -> str:
    known = {
        field.name
        for kind in vars(settings).values()
        if dataclasses.is_dataclass(kind)
        for field in dataclasses.fields(kind)
    }
    nearest = difflib.get_close_matches(key, known, n=1)
    if not nearest:
        return ""
    if nearest[0] == key:
        return ". It belongs in another section: see docs/settings.md."
    return f". Did you mean `{nearest[0]}`?"
