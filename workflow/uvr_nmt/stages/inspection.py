"""A model's images, gates and samples on one test set."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uvr_nmt.atomic import write_json
from uvr_nmt.inspection import Seen, as_read, by_word, look
from uvr_nmt.reading import read_lines
from uvr_nmt.stages.translation import OwnPhotos
from uvr_nmt.translation.translator import Translator

SAMPLES, SAMPLE_WORDS, SAMPLE_PHOTOS = 4, 40, 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedPhotos(OwnPhotos):
    names: Path


def inspect(out: Path, model: Path, sources: Path, own_images: NamedPhotos | None) -> None:
    translator = Translator.load(model, "cpu", "fp32")
    sentences = [as_read(translator, line) for line in read_lines(sources)]
    (member,) = translator.members(sentences, own_images.open() if own_images else None)
    assert member.images is not None
    ids = member.images.ids
    counts = (ids >= 0).sum(axis=1)
    found: dict[str, Any] = {"sentences": len(sentences), "samples": []}
    if own_images:
        photos = [[name] for name in read_lines(own_images.names)]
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
    write_json(out / "inspection.json", found)
    log.info(f"{len(rows):,} of {len(sentences):,} sentences have images")


def _gate_statistics(seen: list[Seen]) -> dict[str, float]:
    gates = np.concatenate([each.gate for each in seen])
    return {
        "gate_mean": float(gates.mean()),
        "gate_sd": float(gates.std()),
        "gate_open": float(np.mean(gates > 0.1)),
        "change": float(np.concatenate([each.change for each in seen]).mean()),
    }
