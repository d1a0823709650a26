"""Characters that a reader cannot see, or cannot tell from plainer ones. A model can."""

import unicodedata
from collections.abc import Callable

import regex

from uvr_nmt.text.languages import plain

# Joiners shape Arabic and Indic letters and emoji, and zero-width spaces part Khmer and Thai words.
# They mean nothing beside the European alphabets.
INVISIBLE = regex.compile(
    r"[\xad\u034f\u061c\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
    r"|(?<![^\p{Latin}\p{Greek}\p{Cyrillic}\p{N}\p{P}\p{Cf}\s])[\u200b-\u200d]"
)
# Forms that only a typesetter would choose: ligatures, wide letters, and unbreakable joints.
TYPESET = regex.compile(
    r"[\ufb00-\ufb06０-９Ａ-Ｚａ-ｚ\u2010\u2011]|(?<=\p{L})\p{Zs}(?=[\p{L}\p{N}])"
)
# For each of these that a model lacks, the others in its group are tried, from the first on.
LOOK_ALIKES = ("'’‘ʼ´‚′‹›", '"“”„«»‟″', "-–—‒―−\u2010", " \xa0\u202f")


def without_invisibles(text: str) -> str:
    return plain(TYPESET.sub(lambda match: _compatible(match[0]), INVISIBLE.sub("", text)))


def known_form(character: str, is_known: Callable[[str], bool]) -> str:
    """The character, or else a look-alike that the model knows, such as `...` for `…`."""
    if character.isspace() and not is_known(character):
        return " "
    group = next((group for group in LOOK_ALIKES if character in group), "")
    # Digits such as ² and ½ would join the number before them, and change it.
    compatible = [] if character.isnumeric() else [_compatible(character)]
    return next(filter(is_known, [character, *group, *compatible]), character)


def _compatible(character: str) -> str:
    return unicodedata.normalize("NFKC", character).replace("\u2010", "-")
