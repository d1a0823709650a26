"""A reversible tokeniser for any script: punctuation is split off, marked where it clung."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

import regex

from uvr_nmt.text.special import RESERVED

JOINER = "￭"
# `str.split` would take these for spaces, so each is written as ␢ and one more character.
OTHER_SPACES = (
    "\xa0\u202f\u3000\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u205f\u1680"
    "\u2000\u2001\x1c\x1d\x1e\x1f\x85\u2028\u2029"
)
ESCAPES = {
    character: f"␢{code}"
    for character, code in zip(f"␢{JOINER}{OTHER_SPACES}", "0123456789abcdefghijklmno", strict=True)
}
ESCAPE_TABLE = str.maketrans(ESCAPES)
UNESCAPES = {escape: character for character, escape in ESCAPES.items()}
ESCAPED = re.compile("|".join(UNESCAPES))
JOINT = re.compile(f"{JOINER} | {JOINER}|{JOINER}")
CHUNK = re.compile(r"[^ \t-\r]+")
INNER_MARKS = "'’-"  # between letters, these always stay in the word

MARK = regex.compile(r"[\p{P}\p{S}]")
MARK_IN_WORD = regex.compile(r"(?<=[\p{L}\p{M}])[\p{P}\p{S}](?=\p{L})")
SAMPLE_CHUNKS = 500_000
# Wixarika has `+` inside 24% of its words, and Bribri `'` inside 4%, which is 18% of all its `'`.
# English that lacks some spaces has `.` inside 0.2% of its words, which is 4% of all its `.`.
MIN_SHARE_OF_WORDS, MIN_SHARE_INSIDE = 0.02, 0.1


class Joiner:
    def __init__(self, letters: str = "") -> None:
        """`letters` are marks that this language spells its words with."""
        word = rf"[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d{regex.escape(letters)}]++"
        inner = rf"[{INNER_MARKS}]|(?<=\d)[.,](?=\d)"
        self._token = regex.compile(rf"({word}(?:(?:{inner}){word})*+|[{RESERVED}])|\X")
        self._split = lru_cache(maxsize=1 << 16)(self._split_chunk)

    def tokenise(self, line: str) -> str:
        return " ".join([x if x.isalnum() else self._split(x) for x in CHUNK.findall(line)])

    def _split_chunk(self, chunk: str) -> str:
        matches = list(self._token.finditer(chunk))
        tokens = []
        for i, match in enumerate(matches):
            # Words are left bare where possible, so that each has one form.
            before = i > 0 and (not match[1] or bool(matches[i - 1][1]))
            after = not match[1] and i + 1 < len(matches) and bool(matches[i + 1][1])
            tokens.append(JOINER * before + match[0].translate(ESCAPE_TABLE) + JOINER * after)
        return " ".join(tokens)


def detokenise(tokens: str) -> str:
    return ESCAPED.sub(lambda match: UNESCAPES[match[0]], JOINT.sub("", tokens))


def bare_tokens(tokens: str) -> str:
    """Tokens as people and BLEU should see them: apart, but with no joiner or escape."""
    return " ".join(detokenise(tokens.replace(JOINER, "")).split())


def learn_letters(lines: Iterable[str]) -> str:
    """The marks that stand inside words so often that they must be letters."""
    chunks = list(islice((chunk for line in lines for chunk in line.split()), SAMPLE_CHUNKS))
    text = " ".join(chunks)
    anywhere, inside = Counter(MARK.findall(text)), Counter(MARK_IN_WORD.findall(text))

    def is_letter(mark: str) -> bool:
        share_inside = inside[mark] / anywhere[mark]
        # The French apostrophe is nearly always inside a word. Elsewhere it is a quotation mark.
        if mark in INNER_MARKS and share_inside > 1 - MIN_SHARE_INSIDE:
            return False
        return inside[mark] >= MIN_SHARE_OF_WORDS * len(chunks) and share_inside >= MIN_SHARE_INSIDE

    return "".join(sorted(filter(is_letter, inside)))
