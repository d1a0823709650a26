"""Carrying what a model cannot read, such as emoji and unknown names, around it to the output."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import regex

from uvr_nmt.text.special import SPECIALS, UNK

# A word, or one visible character with its modifiers. Without spaces, only the latter.
SPACED_UNIT, UNSPACED_UNIT = regex.compile(r"(?:\p{L}[\p{L}\p{M}]*+)|\X"), regex.compile(r"\X")


class Carried(NamedTuple):
    text: str
    place: float  # the share of the line that came before it


def set_aside(
    line: str, is_known: Callable[[str], bool], spaced: bool
) -> tuple[str, list[Carried]]:
    """The line without its stretches of unknown characters, and those stretches."""
    kept: list[str] = []
    found: list[tuple[list[str], int]] = []
    length, in_stretch = 0, False
    for unit in (SPACED_UNIT if spaced else UNSPACED_UNIT).findall(line):
        if unit.isspace() or is_known(unit):
            kept.append(unit)
            length += len(unit.strip())
            in_stretch = False
        elif in_stretch:
            found[-1][0].append(unit)
        else:
            found.append(([unit], length))
            kept.append(" " * spaced)
            in_stretch = True
    return "".join(kept), [Carried("".join(units), at / max(1, length)) for units, at in found]


def put_back(tokens: str, carried: Iterable[Carried], spaced: bool = True) -> str:
    """Each goes as far through the translation as it was through the source."""
    units = tokens.split() if spaced else UNSPACED_UNIT.findall(tokens)
    slots: list[list[str]] = [[] for _ in range(len(units) + 1)]
    for text, place in carried:
        slots[round(place * len(units))].append(text)
    for slot, unit in zip(slots, units, strict=False):
        slot.append(unit)
    return (" " * spaced).join(unit for slot in slots for unit in slot)


def fill_unknown(tokens: str, source: str, unknown: list[bool]) -> str:
    """Put the source's unknown words, in order, where a model wrote UNK. None is dropped."""
    words = source.split()
    waiting = (
        Carried(word, i / max(1, len(words) - 1)) for i, word in enumerate(words) if unknown[i]
    )
    blank = Carried("", 0)
    filled = [next(waiting, blank).text if SPECIALS[UNK] in t else t for t in tokens.split()]
    return put_back(" ".join(filled), waiting)
