"""Opening a stored vocabulary of any kind."""

from pathlib import Path
from typing import Literal

from uvr_nmt.text.bpe import CODES, BpeVocabulary
from uvr_nmt.text.sentence_pieces import MODEL, SentencePieceVocabulary
from uvr_nmt.text.vocabulary import Vocabulary, WordVocabulary

Kind = Literal["bpe", "sentencepiece", "words"]
KINDS: dict[Kind, type[Vocabulary]] = {
    "bpe": BpeVocabulary,
    "sentencepiece": SentencePieceVocabulary,
    "words": WordVocabulary,
}


def kind_in(folder: Path) -> Kind:
    """Tell a vocabulary's kind by its files. A model records it, so that a lost file is noticed."""
    if (folder / MODEL).exists():
        return "sentencepiece"
    return "bpe" if (folder / CODES).exists() else "words"


def kind_name(vocabulary: Vocabulary) -> Kind:
    return next(name for name, kind in KINDS.items() if type(vocabulary) is kind)


def load_vocabulary(folder: Path) -> Vocabulary:
    return KINDS[kind_in(folder)].load(folder)
