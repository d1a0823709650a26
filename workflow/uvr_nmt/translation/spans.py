"""Protected spans: text that a model must not rewrite, and that is put back in its translation."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import regex

from uvr_nmt.text.special import PLACEHOLDERS, RESERVED, TAG

LONGEST_WORD = 300  # characters. Anything longer is data, such as a hash.
SLOT = re.compile(f"[{RESERVED}]")

URL_CHARACTER = r"""[^\s<>"“”«»()\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]"""
URL_REST = rf"(?:{URL_CHARACTER}|\({URL_CHARACTER}*+\))*(?<![.,;:!?'’\]…])"
TIME = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
# These stand between words, and are no part of the sentence's grammar.
TAGS = (
    r"<!--.{0,1000}?-->",
    r"</?[A-Za-z][\w:.-]*+(?:[\s/][^<>]{0,1000}+)?>",
    r"</?\d{1,3}/?>",  # numbered tags, as in i18next
    r"\{\\[^{}]{1,100}+\}",  # subtitle styles, such as {\an8}
    r"&(?:[A-Za-z]{2,8}|#\d{1,7}|#x[\dA-Fa-f]{1,6});",
    r"\\[nNrt]",
    r"\*\*++|(?<!\w)__++|__++(?!\w)",  # Markdown's bold
    rf"^\s*+(?:[-–—*•>♪]|#{{1,6}})(?=\s)|{TIME} --> {TIME}.*",  # a bullet; a subtitle's times
    f"[{RESERVED}]",
)
# A program fills these in by their order.
POSITIONAL = (r"(?<!\d)%[-+#0]?\d{0,2}(?:\.\d+)?(?:ll?|h|z)?[sdifuxXeEgc@]", r"\{(?::[^{}\s]*+)?\}")
# These act as a noun or a number would.
WORDS = (
    rf"(?<![A-Za-z\d])(?:[A-Za-z][A-Za-z\d+]{{1,15}}+://|www\.|mailto:){URL_REST}",
    r"(?<![\p{Latin}\d._%+-])[\p{Latin}\d._%+-]++@[\p{Latin}\d-]++(?:\.[\p{Latin}\d-]++)++",
    # A bare host or file name, and then a path.
    rf"(?<![\p{{Latin}}\d.-])[A-Za-z\d_-]{{2,}}+(?:\.[a-z\d-]++)*\.[a-z]{{2,5}}\b(?:/{URL_REST})?",
    r"(?<![^\s(])(?:(?:~|\.\.?)?/[\w.-]++/|[A-Z]:\\)[\w./\\-]*(?<!\.)",
    r"(?<!\w)`[^`]{1,1000}+`(?![\p{Latin}\d])",
    r"\{\{[^{}]{0,100}+\}\}|[$%]?\{[^{}\s]{1,100}+\}|\$[A-Z_]{2,}+\b",
    r"(?<!\d)%(?:(?:\(\w+\)|\d\$)[-+#0]?\d{0,2}(?:\.\d+)?[sdif@]|\d\b)",
    r"(?<![A-Za-z\d])(?:[@#][A-Za-z][A-Za-z\d_]*+|[A-Za-z\d]++(?:_[A-Za-z\d]++)++)",
    rf"(?<![\d:]){TIME}(?![\d:])",
)
MARKUP = regex.compile(
    f"(?P<tag>{'|'.join(TAGS)})|(?P<positional>{'|'.join(POSITIONAL)})|{'|'.join(WORDS)}"
)
# Most lines have none of the above, which this finds out far sooner.
MAYBE_MARKUP = re.compile(rf"[<{{&\\*_%@#$`/:{RESERVED}]|\.\w|^\s*[-–—•>♪]")
ENDLESS_WORD = re.compile(rf"(?<!\S)\S{{{LONGEST_WORD + 1},}}")


@dataclass(frozen=True)
class Span:
    text: str  # what the translation must hold
    is_word: bool = True  # or else it stands between words, like a tag or an emoji
    keeps_order: bool = False  # among the others that do
    is_prose: bool = False  # so that it is put in capitals if its sentence is
    # What follows is known once it has a place in a sentence.
    stand_in: str = ""  # what the model reads for it, if anything
    position: float = 0  # the share of the sentence's words that come before it
    clings: tuple[bool, bool] = False, False  # whether no space parts it from its left and right


SpanMatch = tuple[int, int, Span]  # its start and end in some text


class Masked(NamedTuple):
    """Text with one reserved character in place of each span."""

    text: str
    spans: list[Span]

    def protect(self, found: Iterable[SpanMatch]) -> Self:
        """Mask more spans, which come in order and hold none of the earlier ones."""
        parts, spans, done, earlier = [], [], 0, iter(self.spans)
        for start, end, span in found:
            parts += [self.text[done:start], PLACEHOLDERS[0] if span.is_word else TAG]
            spans += [*(next(earlier) for _ in SLOT.finditer(self.text, done, start)), span]
            done = end
        return type(self)("".join([*parts, self.text[done:]]), [*spans, *earlier])

    def split(self, places: Iterable[int]) -> Iterator[Self]:
        start, spans = 0, iter(self.spans)
        for end in (*places, len(self.text)):
            text = self.text[start:end]
            yield type(self)(text, [next(spans) for _ in SLOT.finditer(text)])
            start = end

    def unmasked(self) -> str:
        spans = iter(self.spans)
        return SLOT.sub(lambda _: next(spans).text, self.text)


def protect_markup(line: str, spaced: bool) -> Masked:
    """Mask addresses, times, tags, format strings and code. The line is as the user gave it."""
    found: list[SpanMatch] = []
    start = 0
    endless = [match.span() for match in ENDLESS_WORD.finditer(line)] if spaced else []
    for end, resume in (*endless, (len(line), len(line))):
        if MAYBE_MARKUP.search(line, start, end):
            found += map(_markup, MARKUP.finditer(line, start, end))
        if resume > end:
            found.append((end, resume, Span(line[end:resume])))
        start = resume
    return Masked(line, []).protect(found)


def _markup(match: regex.Match[str]) -> SpanMatch:
    is_tag = match["tag"] is not None
    span = Span(match[0], is_word=not is_tag, keeps_order=is_tag or match["positional"] is not None)
    return match.start(), match.end(), span
