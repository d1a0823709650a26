"""What a model does with its images: its gates and attention, and a swap for the wrong ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.hardware import to_device
from uvr_nmt.models.inputs import token_batches
from uvr_nmt.sentences import Engine
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.translation.spans import SLOT
from uvr_nmt.translation.translator import Translator

BATCH_TOKENS = 4096


class Seen(NamedTuple):
    """For each subword of a sentence."""

    gate: np.ndarray  # λ
    change: np.ndarray  # how far fusion moves the state, as a share of its length
    attention: np.ndarray  # [subwords, m]


def as_read(translator: Translator, line: str) -> str:
    """The tokens that the model reads for a raw line."""
    sentences = translator.preparer.sentences(line)
    return translator.source.tokenise(" ".join(sentence.text for sentence in sentences))


@torch.inference_mode()
def look(translator: Translator, member: Member, sentences: Sequence[str]) -> list[Seen]:
    """`member` holds the images of those tokenised sentences."""
    model, (codec, _, longest, _) = member.model, translator.vocabularies
    assert member.images is not None
    assert model.fusion is not None
    parts = [(i, p) for i, s in enumerate(sentences) for p in codec.cut(codec.encode(s), longest)]
    owners, sources = np.array([i for i, _ in parts]), Sequences.of([p for _, p in parts])
    lengths = sources.lengths()
    order = np.argsort(lengths, kind="stable")
    found: dict[int, np.ndarray] = {}
    for rows in (order[cut] for cut in token_batches(lengths[order], BATCH_TOKENS)):
        images = member.images.gather(owners[rows], model.device)
        states = model.encode(to_device(sources.padded(rows), model.device)).states
        attention, gate, _ = model.fusion.look(states, *images)
        moved = (model.fusion(states, *images) - states).norm(dim=2) / states.norm(dim=2)
        figures = torch.cat([gate, moved[..., None].float(), attention], 2).cpu().numpy()
        found |= {row: x[: lengths[row] - 1] for row, x in zip(rows, figures, strict=True)}
    by_sentence: list[list[np.ndarray]] = [[] for _ in sentences]
    for row, owner in enumerate(owners):
        by_sentence[owner].append(found[row])
    return [Seen(x[:, 0], x[:, 1], x[:, 2:]) for x in map(np.concatenate, by_sentence)]


def by_word(translator: Translator, tokens: str, seen: Seen) -> list[dict[str, Any]]:
    """Each word's gate and attention, as the means over its subwords."""
    words, start = [], 0
    for word in tokens.split():
        own = slice(start, start + len(translator.vocabularies.source.encode(word)) - 1)
        start = own.stop
        words.append(
            {
                "text": SLOT.sub("…", translator.source.detokenise(word)),  # for a protected span
                "gate": float(seen.gate[own].mean()),
                "attention": seen.attention[own].mean(0).tolist(),
            }
        )
    return words


def with_wrong_images(engine: Engine) -> Engine:
    """An engine that gives each sentence another one's images (Elliott, 2018)."""

    def search(members: Sequence[Member], sources: Sequences, request: Any) -> Any:
        circle = np.random.default_rng(0).permutation(len(sources))
        donors = np.roll(circle, 1)[np.argsort(circle)]  # so none keeps its own
        return engine([member.for_rows(donors.tolist()) for member in members], sources, request)

    return search
