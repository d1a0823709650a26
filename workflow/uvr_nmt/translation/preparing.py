"""A line as the sentences that a model reads, each with the spans that are kept from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, cycle

import regex

from uvr_nmt.text.languages import is_unspaced, lower, plain
from uvr_nmt.text.profile import WORD, SourceProfile
from uvr_nmt.text.special import RESERVED, TAG
from uvr_nmt.text.splitter import sentence_ends, unmarked_ends
from uvr_nmt.text.tokenise import Tokeniser
from uvr_nmt.translation.characters import known_form, without_invisibles
from uvr_nmt.translation.glossary import Glossary
from uvr_nmt.translation.spans import SLOT, Masked, Span, SpanMatch, protect_markup
from uvr_nmt.translation.words import Words, is_title
from uvr_nmt.util.memo import Memo

# Many programs end a line at these, and one line in must give one line out.
LINE_BREAK = re.compile("[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
LETTER = regex.compile(r"\p{L}")
# A word or number, or one visible character with its modifiers. Without spaces, no word is known.
NUMBER = r"\d++(?:[.,]\d++)*+(?!\p{L})"
SPACED_UNIT = regex.compile(rf"{NUMBER}|{WORD.pattern}|[{RESERVED}]|\X")
UNSPACED_UNIT = regex.compile(rf"{NUMBER}|[\p{{Latin}}\d]++|[{RESERVED}]|\X")
CLINGS_LEFT, TAG_CLINGS_LEFT = regex.compile(rf"(?<=[\w{RESERVED}])"), regex.compile(r"(?<=\S)")
CLINGS_RIGHT = regex.compile(rf"[\w{RESERVED}]")


@dataclass(frozen=True)
class Sentence:
    """Its translation is `before`, then the model's version of `text`, then `after`."""

    text: str = ""  # with a stand-in for each span. If it is empty, the model is not asked.
    spans: list[Span] = field(default_factory=list)
    before: str = ""
    after: str = ""
    in_capitals: bool = False
    starts_with_capital: bool = False
    follows_tag: bool = False  # with no space between it and the sentence before


@dataclass(frozen=True)
class StandIns:
    """What a model is given in place of spans. It is given nothing for those that it would lose."""

    words: tuple[str, ...] = ()
    tag: str = ""
    numbers: tuple[str, ...] = ()  # for numbers, if it has no `words`


class Preparer:
    def __init__(self, tokeniser: Tokeniser, profile: SourceProfile, stand_ins: StandIns) -> None:
        self.tokeniser, self.profile, self.stand_ins = tokeniser, profile, stand_ins
        self.language, self.spaced = tokeniser.language, not is_unspaced(tokeniser.language)
        self._words = Words(profile, self.language, tokeniser.settings.lowercase)
        self._abbreviations = frozenset(profile.abbreviations)
        self._characters = frozenset(f"{profile.characters} {RESERVED}")
        self._is_known: Memo[str, bool] = Memo(
            lambda text: self._characters.issuperset(tokeniser.tokenise(text))
        )
        self._known_forms: Memo[int, str] = Memo(
            lambda code: known_form(chr(code), self._is_known.__getitem__)
        )

    def sentences(self, line: str, glossary: Glossary | None = None) -> list[Sentence]:
        line = LINE_BREAK.sub(" ", line.encode(errors="replace").decode())  # no lone surrogates
        masked = protect_markup(line, self.spaced)
        if not (LETTER.search(masked.text) or glossary):
            return [Sentence(before=line)]
        if not line.isascii():
            masked = masked._replace(text=without_invisibles(plain(masked.text)))
        if glossary:
            masked = masked.protect(glossary.find(masked.text))
            if not (LETTER.search(masked.text) or any(span.is_prose for span in masked.spans)):
                return [Sentence(before=line)]
        ends = {
            *sentence_ends(masked.text, self._abbreviations),
            *unmarked_ends(masked.text, self.profile.openers),
        }
        parts = masked.split(sorted(ends) if self.profile.splits_sentences else ())
        sentences: list[Sentence] = []
        after_tag = False
        for part in parts:
            sentence = self._sentence(part)
            follows_tag = after_tag and not part.text[0].isspace()
            sentences.append(replace(sentence, follows_tag=True) if follows_tag else sentence)
            after_tag = part.text.endswith(TAG)
        return sentences

    def _sentence(self, original: Masked) -> Sentence:
        masked = original = original._replace(text=original.text.strip())
        in_capitals = masked.text.isupper() and len(LETTER.findall(masked.text)) > 1
        if in_capitals and self.tokeniser.settings.lowercase:
            masked, in_capitals = masked._replace(text=lower(masked.text, self.language)), False
        elif in_capitals or (is_title(masked.text) and self._is_mostly_known(masked.text)):
            masked = masked._replace(text=self._words.in_usual_case(masked.text))
        if self.profile.copies_names:
            masked = masked.protect(self._words.names(masked.text))
        if self.stand_ins.words or self.stand_ins.numbers:
            masked = masked.protect(self._words.rare_numbers(masked.text))
        if not all(map(self._is_known.__getitem__, set(masked.text))):
            masked = masked._replace(text=masked.text.translate(self._known_forms))
            masked = masked.protect(self._unknown(masked.text))
        if not LETTER.search(masked.text):
            return Sentence(before=original.unmasked())
        if not masked.spans:
            return Sentence(masked.text, in_capitals=in_capitals)
        before, inner, after = _peel(masked)
        text, spans = self._with_stand_ins(inner)
        starts_with_capital = not inner.text[0].islower() and not self.tokeniser.settings.lowercase
        return Sentence(
            text, spans, before.unmasked(), after.unmasked(), in_capitals, starts_with_capital
        )

    def _is_mostly_known(self, text: str) -> bool:
        """Tell a headline from a list of names, which has as many capitals."""
        words = WORD.findall(text)
        return 2 * sum(lower(w, self.language) in self.profile.words for w in words) > len(words)

    def _unknown(self, text: str) -> Iterator[SpanMatch]:
        """Stretches of words and symbols with a character that the model has not learned."""
        stretch: list[regex.Match[str]] = []
        for unit in (*(SPACED_UNIT if self.spaced else UNSPACED_UNIT).finditer(text), None):
            if unit and unit[0].isspace():
                continue
            is_unknown = unit is not None and not all(map(self._is_known.__getitem__, unit[0]))
            is_word = bool(stretch) and stretch[0][0][0].isalnum()
            if stretch and not (unit and is_unknown and unit[0][0].isalnum() == is_word):
                start, end = stretch[0].start(), stretch[-1].end()
                yield start, end, Span(text[start:end], is_word, not is_word, is_prose=is_word)
                stretch = []
            if unit and is_unknown:
                stretch.append(unit)

    def _with_stand_ins(self, masked: Masked) -> tuple[str, list[Span]]:
        """The text that the model reads, and the spans with their stand-ins and places."""
        texts = SLOT.split(masked.text)
        words, numbers = (
            cycle([x for x in choices if x not in masked.text] or [""])
            for choices in (self.stand_ins.words, self.stand_ins.numbers)
        )

        def choose(span: Span) -> str:
            if not span.is_word:
                return self.stand_ins.tag
            return next(words) or (next(numbers) if regex.fullmatch(NUMBER, span.text) else "")

        stand_ins = list(map(choose, masked.spans))
        sizes = [
            self._size(text) + (stand_in not in ("", TAG))
            for stand_in, text in zip(["", *stand_ins], texts, strict=True)
        ]
        total, parts, spans = sum(sizes), texts[:1], []
        slots = zip(SLOT.finditer(masked.text), masked.spans, stand_ins, strict=True)
        for (slot, span, stand_in), done, text in zip(
            slots, accumulate(sizes), texts[1:], strict=False
        ):
            # A stand-in is a token of its own, so it is parted from what its span clings to.
            left = bool(
                (CLINGS_LEFT if span.is_word else TAG_CLINGS_LEFT).match(masked.text, slot.start())
            )
            right = bool(CLINGS_RIGHT.match(masked.text, slot.end()))
            parts += [" " * left + stand_in + " " * right if stand_in else " " * right, text]
            clings = (left, right) if self.spaced else _clings(span)
            spans.append(replace(span, stand_in=stand_in, position=done / total, clings=clings))
        return "".join(parts), spans

    def _size(self, text: str) -> int:
        return len((WORD if self.spaced else LETTER).findall(text))


def _peel(masked: Masked) -> tuple[Masked, Masked, Masked]:
    """Part the tags at either end from the rest, unless they may pair with one further in."""
    start = len(masked.text) - len(masked.text.lstrip(f" {TAG}"))
    end = len(masked.text.rstrip(f" {TAG}"))
    before, inner, after = masked.split((start, end))
    if any(span.text.startswith("<") for span in inner.spans if not span.is_word):
        before, inner, after = masked.split((0, len(masked.text)))
    return before, inner, after


def _clings(span: Span) -> tuple[bool, bool]:
    """Where the source has no spaces to go by, a tag clings to the words that it encloses."""
    is_closing = span.text.startswith("</")
    return is_closing, span.text.startswith("<") and not is_closing
