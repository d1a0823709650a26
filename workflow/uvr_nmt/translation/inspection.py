"""What a model does with its images: its gates and attention, and a swap for the wrong ones."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from uvr_nmt.decoding.ensemble import Member
from uvr_nmt.decoding.translate import Engine
from uvr_nmt.models.seq2seq import SentenceImages
from uvr_nmt.text.sequences import Sequences, batches_by_length
from uvr_nmt.translation.spans import SLOT
from uvr_nmt.translation.translator import Translator
from uvr_nmt.util.devices import to_device

BATCH_TOKENS = 4096
SAMPLES, SAMPLE_WORDS, SAMPLE_PHOTOS = 4, 40, 5


class FusionStats(NamedTuple):
    """For each subword of a sentence."""

    gate: np.ndarray  # λ
    change: np.ndarray  # how far fusion moves the state, as a share of its length
    attention: np.ndarray  # [subwords, m]


def as_read(translator: Translator, line: str) -> str:
    """The tokens that the model reads for a raw line."""
    sentences = translator.preparer.sentences(line)
    return translator.source.tokenise(" ".join(sentence.text for sentence in sentences))


@torch.inference_mode()
def look(translator: Translator, member: Member, sentences: Sequence[str]) -> list[FusionStats]:
    """Measure the fusion layer on tokenised sentences, whose images `member` holds."""
    model, (vocabulary, _, longest, _) = member.model, translator.vocabularies
    assert member.images is not None
    assert model.fusion is not None
    parts = [
        (i, p)
        for i, s in enumerate(sentences)
        for p in vocabulary.cut(vocabulary.encode(s), longest)
    ]
    owners, sources = np.array([i for i, _ in parts]), Sequences.of([p for _, p in parts])
    lengths = sources.lengths()
    found: dict[int, np.ndarray] = {}
    for rows in batches_by_length(lengths, BATCH_TOKENS):
        images = member.images.gather(owners[rows], model.device)
        states = model.encode(to_device(sources.padded(rows), model.device)).states
        attention, gate, _ = model.fusion.look(states, *images)
        moved = (model.fusion(states, *images) - states).norm(dim=2) / states.norm(dim=2)
        figures = torch.cat([gate, moved[..., None].float(), attention], 2).cpu().numpy()
        found |= {row: x[: lengths[row] - 1] for row, x in zip(rows, figures, strict=True)}
    by_sentence: list[list[np.ndarray]] = [[] for _ in sentences]
    for row, owner in enumerate(owners):
        by_sentence[owner].append(found[row])
    return [FusionStats(x[:, 0], x[:, 1], x[:, 2:]) for x in map(np.concatenate, by_sentence)]


def by_word(translator: Translator, tokens: str, seen: FusionStats) -> list[dict[str, Any]]:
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


def inspect_test_set(
    translator: Translator, lines: Iterable[str], own: SentenceImages | None, names: Iterable[str]
) -> dict[str, Any]:
    """Coverage, gates and samples. `own` and their `names` are for a model that retrieves none."""
    sentences = [as_read(translator, line) for line in lines]
    (member,) = translator.members(sentences, own)
    assert member.images is not None
    ids = member.images.ids
    counts = (ids >= 0).sum(axis=1)
    found: dict[str, Any] = {"sentences": len(sentences), "samples": []}
    if own:
        photos = [[name] for name in names]
    else:
        table = translator.models[0].retriever.table
        photos = [[table.images[i] for i in row if i >= 0] for row in ids.tolist()]
        found |= {"topics": len(table.tfidf.words), "photos": len(table.images)}
        found["photos_in_table"] = len(np.unique(table.postings.indices))
    found |= {
        "with_images": float(np.mean(counts > 0)) if sentences else 0.0,
        "with_all": float(np.mean(counts == ids.shape[1])) if sentences else 0.0,
        "photos_used": len(np.unique(ids[ids >= 0])),
    }
    if rows := [row for row, sentence in enumerate(sentences) if sentence and counts[row]]:
        seen = look(translator, member.for_rows(rows), [sentences[row] for row in rows])
        found |= _gate_statistics(seen)
        # A seeded draw, so that nobody picks the flattering ones.
        drawn = np.random.default_rng(0).permutation(len(rows)).tolist()
        short = [i for i in drawn if len(sentences[rows[i]].split()) <= SAMPLE_WORDS]
        found["samples"] = [
            {
                "line": rows[i],
                "words": by_word(translator, sentences[rows[i]], seen[i]),
                "photos": photos[rows[i]][:SAMPLE_PHOTOS],
            }
            for i in sorted(short[:SAMPLES])
        ]
    return found


def _gate_statistics(seen: list[FusionStats]) -> dict[str, float]:
    gates = np.concatenate([each.gate for each in seen])
    return {
        "gate_mean": float(gates.mean()),
        "gate_sd": float(gates.std()),
        "gate_open": float(np.mean(gates > 0.1)),
        "change": float(np.concatenate([each.change for each in seen]).mean()),
    }
