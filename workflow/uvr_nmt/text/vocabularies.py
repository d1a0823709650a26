"""Opening a stored vocabulary of any kind."""

from pathlib import Path
from typing import Literal

from uvr_nmt.text.codec import Codec
from uvr_nmt.text.pieces import MODEL, Pieces
from uvr_nmt.text.subwords import CODES, Subwords

Kind = Literal["bpe", "sentencepiece", "words"]
KINDS: dict[Kind, type[Codec]] = {"bpe": Subwords, "sentencepiece": Pieces, "words": Codec}


def kind_in(folder: Path) -> Kind:
    """For intermediate folders. A model names its kind, so that a lost file is noticed."""
    if (folder / MODEL).exists():
        return "sentencepiece"
    return "bpe" if (folder / CODES).exists() else "words"


def kind_name(codec: Codec) -> Kind:
    return next(name for name, kind in KINDS.items() if type(codec) is kind)


def load_codec(folder: Path) -> Codec:
    return KINDS[kind_in(folder)].load(folder)
