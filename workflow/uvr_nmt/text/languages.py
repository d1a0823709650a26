"""What differs between languages, by their ISO 639 codes."""

import re
import unicodedata

# Written without spaces between words.
UNSPACED = frozenset("bo dz ja km lo my th yue zh cmn jpn tha zho".split())
# Moses has rules for these. In others it splits words at combining marks and apostrophes.
MOSES = frozenset("ca cs de el en es et fi fr ga hu is it lt lv nl pl pt ro ru sk sl sv".split())


def base_code(code: str) -> str:
    """`pt` for `pt-BR`."""
    return re.split("[-_]", code.lower())[0]


def is_unspaced(code: str) -> bool:
    return base_code(code) in UNSPACED


def plain(text: str) -> str:
    """With each accent composed with its letter."""
    return unicodedata.normalize("NFC", text)
