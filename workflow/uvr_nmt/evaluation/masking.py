"""English text with its colour words or its nouns hidden (Caglayan et al., 2019)."""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal["nothing", "colours", "nouns"]

MASK = "x"  # any English vocabulary has it, and as a stop-word it retrieves no image
COLOURS = frozenset(
    "aqua beige black blond blonde blue bronze brown brunette burgundy crimson cyan gold golden "
    "gray green grey indigo ivory khaki lavender lilac magenta maroon navy olive orange pink "
    "purple red scarlet silver tan teal turquoise violet white yellow".split()
)
# A word, unless it is inside a Moses escape or is a clitic after an apostrophe.
WORD = re.compile(r"(?<![\w&;'’])[^\W\d_]{2,}")


def mask_words(line: str, kind: Kind) -> str:
    """Hide words of that kind. Raw and tokenised text have the same words hidden."""
    if kind == "nothing":
        return line
    hidden = COLOURS.__contains__ if kind == "colours" else _is_noun
    return WORD.sub(lambda word: MASK if hidden(word[0].lower()) else word[0], line)


@lru_cache(maxsize=1 << 18)
def _is_noun(word: str) -> bool:
    """Go by the word's commonest part of speech, whatever its context."""
    from textblob.en import parser

    ((_, tag),) = parser.find_tags([word])
    return tag.startswith("NN") and word not in COLOURS
