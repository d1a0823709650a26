"""Checking a sentence's translation, and putting back its spans and any number that it lost."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import regex

from uvr_nmt.text.languages import is_unspaced, upper
from uvr_nmt.text.special import PLACEHOLDERS, RESERVED, TAG
from uvr_nmt.translation.preparing import Sentence
from uvr_nmt.translation.spans import SLOT, Span
from uvr_nmt.translation.words import capitalise

Edit = tuple[int, int, Span | None]  # what takes the place of that part of the translation

NUMBER = re.compile(r"\d+(?:[.,'’]\d+|\s\d{3}(?!\d))*")
THOUSANDS = re.compile(r"\D(?=\d{3}(?!\d))")
DIGITS = re.compile(r"\d+")
SMALL = 12  # a number up to this may be written as a word, or as an hour of the afternoon
SPACED_WORD = regex.compile(rf"[\w{PLACEHOLDERS}](?:\S*[\w{PLACEHOLDERS}])?")
UNSPACED_WORD = regex.compile(rf"[\p{{Latin}}\d]++(?:[.,]\d++)*+|[{PLACEHOLDERS}]|(?=\w)\X")
MISSING_SPACE = regex.compile(rf"(?<=[\w{RESERVED}])(?={TAG})|(?<={TAG})(?=\w)")
SURPLUS_SPACE = regex.compile(rf"(?<=[^\x00-\u024f]) (?={TAG})|(?<={TAG}) (?=[^\x00-\u024f])")
FINAL_STOP = regex.compile(r"\p{Sentence_Terminal}+$")


def restore(translation: str, sentence: Sentence, languages: tuple[str, str]) -> str:
    """Whatever the model wrote, each span is in the result once."""
    target = languages[1]
    if sentence.spans or SLOT.search(translation) or DIGITS.search(sentence.text):
        pieces, spans = _place(translation, sentence, languages)
    else:
        pieces, spans = [translation], []
    texts = [span.text for span in spans]
    if sentence.in_capitals:
        pieces = [upper(piece, target) for piece in pieces]
        texts = [upper(span.text, target) if span.is_prose else span.text for span in spans]
    elif sentence.starts_with_capital and not pieces[0] and texts and spans[0].is_prose:
        texts[0] = capitalise(texts[0], target) if texts[0].islower() else texts[0]
    if FINAL_STOP.match(sentence.after):  # the model did not know this one, and chose another
        pieces[-1] = FINAL_STOP.sub("", pieces[-1])
    inner = "".join(a + b for a, b in zip(pieces, [*texts, ""], strict=True))
    return sentence.before + inner + sentence.after


def _place(
    translation: str, sentence: Sentence, languages: tuple[str, str]
) -> tuple[list[str], list[Span]]:
    """The spans in their new order, and the text before, between and after them."""
    spaced = not is_unspaced(languages[1])
    edits, missing = _fill_placeholders(translation, sentence.spans)
    # Chinese and Japanese count in ten thousands, so their zeros differ from other languages'.
    numbers, lost = _fill_numbers(translation, sentence, any(map(is_unspaced, languages)))
    edits += [*numbers, *_insertions(translation, missing + lost, spaced)]
    # Of those that meet in one place, the earlier in the source comes first.
    ranks = {id(span): rank for rank, span in enumerate(sentence.spans)}
    edits.sort(key=lambda edit: (edit[0], edit[1], ranks.get(id(edit[2]), -1)))

    text, done = [], 0
    for start, end, span in edits:
        text += [translation[done:start], TAG] if span else [translation[done:start].rstrip(" ")]
        done = end
    marked = MISSING_SPACE.sub(" ", "".join([*text, translation[done:]]).strip(" "))
    pieces = (marked if spaced else SURPLUS_SPACE.sub("", marked)).split(TAG)

    ordered = (span for span in sentence.spans if span.keeps_order)
    spans = [next(ordered) if span.keeps_order else span for *_, span in edits if span]
    for i, span in enumerate(spans):
        pieces[i] = pieces[i].rstrip(" ") if span.clings[0] else pieces[i]
        pieces[i + 1] = pieces[i + 1].lstrip(" ") if span.clings[1] else pieces[i + 1]
    return pieces, spans


def _fill_placeholders(translation: str, spans: list[Span]) -> tuple[list[Edit], list[Span]]:
    """An edit for each placeholder and tag that the model wrote, and the spans that are left."""
    waiting: dict[str, list[Span]] = {}
    for span in reversed(spans):
        if not span.stand_in.isdigit():
            waiting.setdefault(span.stand_in, []).append(span)
    # If a tag is lost or doubled, there is no telling which the others are.
    tags_agree = translation.count(TAG) == len(waiting.get(TAG, ()))
    edits: list[Edit] = []
    for slot in SLOT.finditer(translation):
        own = waiting.get(slot[0]) if slot[0] != TAG or tags_agree else None
        edits.append((slot.start(), slot.end(), own.pop() if own else None))
    left = [span for group in waiting.values() for span in reversed(group)]
    words = [span for span in reversed(left) if span.is_word]
    for i, (start, end, found) in enumerate(edits):
        if not found and words and translation[start] != TAG:  # the model mistook one for another
            edits[i] = start, end, words.pop()
    return edits, words + [span for span in left if not span.is_word]


def _fill_numbers(
    translation: str, sentence: Sentence, ignore_zeros: bool
) -> tuple[list[Edit], list[Span]]:
    """Edits for the numbers that the model miswrote or that stand for a span, and those it lost."""

    def value(number: str) -> str:
        """Without the marks between thousands. Any other mark is a decimal point, and counts."""
        digits = "".join(str(unicodedata.digit(c, ".")) for c in THOUSANDS.sub("", number))
        return digits.strip("0") if ignore_zeros else digits

    stand_ins: dict[str, list[Span]] = {}
    for span in reversed(sentence.spans):
        stand_ins.setdefault(span.stand_in, []).append(span)
    written: dict[str, list[re.Match[str]]] = {}
    for match in reversed(list(NUMBER.finditer(translation))):
        written.setdefault(value(match[0]), []).append(match)

    edits: list[Edit] = []
    unmatched: list[Span] = []
    for number in NUMBER.finditer(sentence.text):
        spans, same = stand_ins.get(number[0]), written.get(value(number[0]))
        if spans and same:
            edits.append((*same.pop().span(), spans.pop()))
        elif same:
            same.pop()
        else:
            position = number.start() / max(1, len(sentence.text) - len(number[0]))
            unmatched.append(spans.pop() if spans else Span(number[0], position=position))

    # A date may change its separators and its order, and 5 pm may become 17.
    strays = sorted((m for group in written.values() for m in group), key=lambda m: m.start())
    parts = Counter(value(part) for stray in strays for part in DIGITS.findall(stray[0]))
    lost: list[Span] = []
    explained: set[str] = set()
    for span in unmatched:
        own = Counter(map(value, DIGITS.findall(span.text)))
        if _is_small(span) and not own <= parts:
            own = Counter([value(str(int(span.text) + 12))])
        if not span.stand_in and own <= parts:
            parts -= own
            explained.update(own)
        else:
            lost.append(span)
    strays = [m for m in strays if explained.isdisjoint(map(value, DIGITS.findall(m[0])))]
    if len(lost) > len(strays):
        lost = [span for span in lost if not _is_small(span)]
    edits += [(*stray.span(), span) for stray, span in zip(strays, lost, strict=False)]
    return edits, lost[len(strays) :]


def _is_small(span: Span) -> bool:
    return not span.stand_in and len(span.text) <= 2 and int(span.text) <= SMALL


def _insertions(translation: str, spans: list[Span], spaced: bool) -> Iterator[Edit]:
    """Each goes as far through the translation's words as it was through the source's."""
    words = list((SPACED_WORD if spaced else UNSPACED_WORD).finditer(translation)) if spans else []
    for span in spans:
        before = round(span.position * len(words))
        if before < len(words) and not (before and span.clings[0]):
            place = words[before].start()
        else:
            place = words[before - 1].end() if before else 0
        yield place, place, span
