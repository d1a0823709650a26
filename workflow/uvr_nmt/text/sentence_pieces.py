"""SentencePiece, for languages that are written without spaces."""

import io
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import sentencepiece

from uvr_nmt.text.special import BOS, EOS, LANGUAGE_TAG, PAD, RESERVED, SPECIALS, UNK
from uvr_nmt.text.vocabulary import (
    ESCAPE,
    VOCABULARY,
    Vocabulary,
    language_tags,
    read_vocabulary,
    spell,
    unspell,
)
from uvr_nmt.util.atomic import write_bytes

MODEL = "sentencepiece.model"
SPACE = "▁"
MISREAD = re.compile(f"[{ESCAPE}{SPACE}{LANGUAGE_TAG}]")
SAMPLE = 2_000_000  # sentences that it learns from, at most


class SentencePieceVocabulary(Vocabulary):
    def __init__(self, model: bytes, counts: Mapping[str, int]) -> None:
        super().__init__(counts)
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(
        cls,
        sentences: Iterable[str],
        alphabet: set[str],
        merges: int,
        tagged: Iterable[str] = (),
        base: "SentencePieceVocabulary | None" = None,
    ) -> Self:
        """Every character of the alphabet gets a piece, and any other is spelled in bytes.

        `tagged` and `base` are as for BPE.
        """
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=map(_hide_reserved, sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=len(SPECIALS) + 256 + len(alphabet) + len(RESERVED) + 20 + merges,
            hard_vocab_limit=False,
            character_coverage=1,
            byte_fallback=True,
            user_defined_symbols=list(RESERVED),
            normalization_rule_name="identity",
            bos_id=BOS,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNK,
            minloglevel=2,
        )
        proto = _extended(base.model, model.getvalue()) if base else model.getvalue()
        processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
        pieces = map(processor.id_to_piece, range(len(SPECIALS), len(processor)))
        known = dict(base.counts) if base else {}
        return cls(proto, known | dict.fromkeys(pieces, 1) | language_tags(tagged))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls((folder / MODEL).read_bytes(), read_vocabulary(folder / VOCABULARY))
        except RuntimeError:
            raise ValueError(f"{MODEL} is not a SentencePiece model") from None

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_bytes(folder / MODEL, self.model)

    @property
    def is_closed(self) -> bool:
        return "<0x00>" not in self._ids  # a vocabulary from another toolkit

    @cached_property
    def alphabet(self) -> frozenset[str]:
        seen = (p for p in self.counts if not p.startswith(("<0x", LANGUAGE_TAG)))
        return frozenset("".join(seen) + " ")

    def _encode_word(self, word: str) -> tuple[int, ...]:
        pieces = self._processor.encode(_hide_reserved(word), out_type=str)
        return tuple(self._ids.get(piece, UNK) for piece in pieces)

    def _join(self, pieces: list[str]) -> str:
        text = self._processor.decode_pieces(pieces) if pieces else ""
        return unspell(text.replace(" ⁇ ", f" {SPECIALS[UNK]} ") if self.is_closed else text)

    def _between_words(self, piece: str, following: str) -> bool:
        return following.startswith(SPACE)


def _extended(base: bytes, other: bytes) -> bytes:
    """The first model, with the second's new pieces. They score lower, and so are merged later."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    model = ModelProto.FromString(base)
    known, lowest = {x.piece for x in model.pieces}, min(x.score for x in model.pieces)
    new = (x for x in ModelProto.FromString(other).pieces if x.piece not in known)
    for rank, each in enumerate(new, 1):
        model.pieces.add(piece=each.piece, score=lowest - rank, type=each.type)
    return model.SerializeToString()


def _hide_reserved(text: str) -> str:
    return MISREAD.sub(lambda match: spell(match[0]), text)
