"""Sentences in WMT's SGML, and pairs in TMX."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from uvr_nmt.errors import UserError
from uvr_nmt.reading import MAX_LINE, MIB, kind_of, opened, read_lines
from uvr_nmt.text.languages import base_code

SEGMENT = re.compile(r"\s*<seg\b[^>]*>(.*)</seg>\s*", re.IGNORECASE | re.DOTALL)
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
FORMATTING = ("bpt", "ept", "it", "ph", "ut")  # these hold the original document's codes


def read_sentences(path: Path) -> Iterator[str]:
    """The lines of a text file, or the segments of an SGML one."""
    return _read_sgml(path) if kind_of(path) in (".sgm", ".sgml") else read_lines(path)


def _read_sgml(path: Path) -> Iterator[str]:
    """It is not XML: & and < stand as they are. As in sacreBLEU, no entity is expanded."""
    for number, line in enumerate(read_lines(path), 1):
        if segment := SEGMENT.fullmatch(line):
            yield " ".join(segment[1].split())
        elif "<seg " in line.lower():
            raise UserError(f"{path}, line {number}: a <seg> must be alone and whole on its line")


def read_tmx(path: Path, languages: tuple[str, str]) -> Iterator[tuple[str, str]]:
    """The units that have both languages. `en` also takes `en-GB`, if there is no plain `en`."""
    seen: set[str] = set()
    found = 0
    for unit in _units(path):
        texts = {
            (variant.get(LANGUAGE) or variant.get("lang", "")).lower(): _text(segment)
            for variant in unit.iterfind("{*}tuv")
            if (segment := variant.find("{*}seg")) is not None
        }
        seen.update(texts)
        texts = {base_code(code): text for code, text in reversed(texts.items())} | texts
        source, target = (texts.get(code.lower().replace("_", "-")) for code in languages)
        if source is not None and target is not None:
            found += 1
            yield " ".join(source.split()), " ".join(target.split())
    if not found:
        raise UserError(
            f"{path}: no unit has both `{languages[0]}` and `{languages[1]}`. "
            f"Its languages are: {', '.join(sorted(seen)) or 'none'}"
        )


def _units(path: Path) -> Iterator[ElementTree.Element]:
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(("start", "end"))
    body, pending = ElementTree.Element(""), 0
    with opened(path) as file:
        while block := file.read(MIB // 16):
            parser.feed(block)
            pending += len(block)
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, ElementTree.Element)
                if event == "start" and _name(element) == "body":
                    body = element
                elif event == "end" and _name(element) == "tu":
                    yield element
                    body.clear()
                    pending = 0
            if pending > 4 * MAX_LINE:
                raise UserError(f"{path}: has a unit longer than the limit of 4 MiB")
        parser.close()


def _text(element: ElementTree.Element) -> str:
    inner = (("" if _name(e) in FORMATTING else _text(e)) + (e.tail or "") for e in element)
    return (element.text or "") + "".join(inner)


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
