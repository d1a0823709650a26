"""What differs between languages, by their ISO 639 codes."""

import re
import unicodedata
from functools import cache

# Written without spaces between words.
CHINESE = frozenset("zh chi cmn gan hak lzh nan wuu yue zho".split())
UNSPACED = CHINESE.union("bo bod tib dz dzo ja jpn km khm lo lao my mya bur shn th tha".split())
# These pair I with ı, and İ with i.
DOTLESS_I = frozenset("az crh gag tr aze azj tur".split())
CAPITALISED_NOUNS = frozenset("bar de gsw lb nds deu ger ltz".split())


@cache
def base_code(code: str) -> str:
    """`pt` for `pt-BR`."""
    return re.split("[-_]", code.lower())[0]


def is_unspaced(code: str) -> bool:
    return base_code(code) in UNSPACED and "latn" not in code.lower()


def capitalises_nouns(code: str) -> bool:
    return base_code(code) in CAPITALISED_NOUNS


def plain(text: str) -> str:
    """The text in Unicode's NFC, where each accent is composed with its letter."""
    return unicodedata.normalize("NFC", text)


def lower(text: str, language: str) -> str:
    """Lower-case composed text. Python's own method turns İ into an i with a second dot."""
    if base_code(language) in DOTLESS_I:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def upper(text: str, language: str) -> str:
    """Put text in capitals. Python's own method turns ß into SS, which is another spelling."""
    if base_code(language) in DOTLESS_I:
        text = text.replace("i", "İ")
    return text.replace("ß", "ẞ").upper()
