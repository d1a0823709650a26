"""Sentences in WMT's SGML and XML, and pairs in TMX."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from xml.etree import ElementTree

import regex

from uvr_nmt.errors import UserError
from uvr_nmt.text.languages import base_code
from uvr_nmt.util.reading import MAX_LINE, MIB, kind_of, opened, read_lines, read_text

SEGMENT = re.compile(r"\s*<seg\b[^>]*>(.*)</seg>\s*", re.IGNORECASE | re.DOTALL)
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
DOCUMENT_START = re.compile(r"\s*<(\?xml|(src|ref|tst)set|dataset|tmx|mteval)\b", re.IGNORECASE)
# These hold the original document's codes. A `ph` stands alone, as a line break or a picture does,
# so it parts two words. XML cannot hold the character that marks its place.
GAP = "\0"
CODES = {"bpt": "", "ept": "", "it": "", "ut": "", "ph": GAP}
BETWEEN_WORDS = regex.compile(rf"(?<=[\w.,;:!?)]){GAP}+(?=\w)(?![\p{{Han}}\p{{Kana}}\p{{Hira}}])")


def read_sentences(path: Path, language: str = "") -> Iterator[str]:
    """The lines of a text file, or the segments of an SGML or XML one.

    WMT's XML has both sides. It gives `language`, or else its first reference.
    """
    if kind_of(path) == ".xml":
        return iter(read_xml(path, language)[0])
    return _read_sgml(path) if kind_of(path) in (".sgm", ".sgml") else _read_plain(path)


def _read_plain(path: Path) -> Iterator[str]:
    lines = read_lines(path)
    first = list(islice(lines, 1))
    if first and DOCUMENT_START.match(first[0]):
        raise UserError(
            f"{path}, line 1: this is markup, not one sentence a line. "
            "Let its name end in .xml, .sgm or .tmx, whichever it is."
        )
    return chain(first, lines)


def read_xml(path: Path, language: str = "") -> list[list[str]]:
    """Each whole version of a test set in that language, or else each of its references.

    It reads WMT's format since 2021, whose documents hold `src`, `ref` and `hyp`, and IWSLT's.
    """
    try:
        root = ElementTree.fromstring(read_text(path))
    except ElementTree.ParseError as error:
        raise UserError(f"{path}, line {error.position[0]}: not valid XML ({error})") from None

    def segments(element: ElementTree.Element) -> list[str]:
        return [" ".join("".join(seg.itertext()).split()) for seg in element.iter("seg")]

    def is_wanted(side: ElementTree.Element) -> bool:
        if language:
            return base_code(side.get("lang", "")) == base_code(language) and side.tag != "hyp"
        return side.tag == ("ref" if root.find(".//ref") is not None else "src")

    if root.find(".//doc/src") is None:
        versions = list(map(segments, list(root.iter("refset")) or [root]))
    else:
        # Test suites have no references, and are not scored.
        documents = [doc for doc in root.iter("doc") if "testsuite" not in doc.attrib]
        by_translator: dict[str, list[list[str]]] = defaultdict(list)
        for side in (side for doc in documents for side in doc if is_wanted(side)):
            by_translator[side.get("translator", "")].append(segments(side))
        whole = (found for found in by_translator.values() if len(found) == len(documents))
        versions = [list(chain.from_iterable(found)) for found in whole]
    if not any(versions):
        what = f"text in `{language}`" if language else "reference"
        raise UserError(f"{path}: not a WMT test set with a whole {what}")
    return versions


def _read_sgml(path: Path) -> Iterator[str]:
    """WMT's SGML is not XML: & and < are not escaped. As in sacreBLEU, no entity is expanded."""
    for number, line in enumerate(read_lines(path), 1):
        if segment := SEGMENT.fullmatch(line):
            yield " ".join(segment[1].split())
        elif "<seg " in line.lower():
            raise UserError(f"{path}, line {number}: a <seg> must be alone and whole on its line")


def read_tmx(path: Path, languages: tuple[str, str]) -> Iterator[tuple[str, str]]:
    """The units that have both languages. `pt` takes `pt-BR`, if that is the only kind there."""
    seen: set[str] = set()
    taken: list[set[str]] = [set(), set()]
    for unit in _units(path):
        texts = {
            _tag(variant.get(LANGUAGE) or variant.get("lang", "")): segment
            for variant in unit.iterfind("{*}tuv")
            if (segment := variant.find("{*}seg")) is not None
        }
        seen.update(texts)
        fitting = [_fitting(_tag(code), tuple(texts)) for code in languages]
        if not all(fitting):
            continue
        for code, tags, earlier in zip(languages, fitting, taken, strict=True):
            if not earlier.issuperset(tags):
                earlier.update(tags)
                _refuse_mixture(path, code, earlier)
        source, target = (_sentence(texts[tags[0]]) for tags in fitting)
        yield source, target
    if not taken[0]:
        raise UserError(
            f"{path}: no unit has both `{languages[0]}` and `{languages[1]}`. "
            f"Its languages are: {', '.join(sorted(seen)) or 'none'}"
        )


def _tag(code: str) -> str:
    return code.lower().replace("_", "-")


@cache
def _fitting(wanted: str, tags: tuple[str, ...]) -> tuple[str, ...]:
    """The tag itself, or else those that say more: `zh-hant-tw` for `zh-tw`."""
    if wanted in tags:
        return (wanted,)
    alike = (tag for tag in tags if base_code(tag) == base_code(wanted))
    return tuple(tag for tag in alike if set(wanted.split("-")) <= set(tag.split("-")))


def _refuse_mixture(path: Path, code: str, tags: set[str]) -> None:
    """A plain `en` may be any kind of English, but a plain `zh` may be in the other script."""
    kinds = {tag.rpartition("-")[2] for tag in tags if "-" in tag or tag == "zh"}
    if len(kinds) > 1:
        raise UserError(
            f"{path}: has several kinds of `{code}`: {', '.join(sorted(tags))}. "
            "Give one of them as the corpus's language."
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


def _sentence(segment: ElementTree.Element) -> str:
    return " ".join(BETWEEN_WORDS.sub(" ", _text(segment)).replace(GAP, "").split())


def _text(element: ElementTree.Element) -> str:
    parts = (CODES.get(_name(inner), _text(inner)) + (inner.tail or "") for inner in element)
    return (element.text or "") + "".join(parts)


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
