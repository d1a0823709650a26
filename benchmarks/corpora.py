"""The benchmarks' two corpora, as our configs and as fairseq's files."""

from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from uvr_nmt.config import merge
from uvr_nmt.pipeline.stage import Stage
from uvr_nmt.text.bpe import BpeVocabulary
from uvr_nmt.text.sequences import Sequences
from uvr_nmt.text.vocabulary import VOCABULARY
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.util.reading import read_lines

PLAIN = {"placeholders": 0, "bpe_dropout": 0, "concatenate": 0, "choose_by": "bleu"}


def multi30k(system: str = "text", seed: int = 1, **settings: Any) -> dict[str, Any]:
    experiment = {"corpus": "multi30k-en-de", "systems": [system], "seeds": [seed]}
    # fairseq has no Muon or placeholders, and both sides must do the same work.
    shared = {
        "tokenising": {"tokeniser": "moses", "lowercase": True},
        "cleaning": {"keep_overlap": True},
        "bpe": {"merges": 10_000},
        "model": {"dropout": 0.15},
        "training": {"optimiser": "adam", "batch_tokens": 2048, **PLAIN},
        "decoding": {"length_penalty": 1},
    }
    return merge(shared, {"experiments": [experiment], **settings})


def news(bench: Bench, system: str = "text", seed: int = 1, **settings: Any) -> dict[str, Any]:
    """WMT's English-German test sets, as 30,000 pairs with a vocabulary of about 40,000."""
    folder = bench.work / "news"
    for language in ("en", "de"):
        lines = news_lines(bench, language)
        write_lines(folder / f"train.{language}", lines[:-8])
        write_lines(folder / f"dev.{language}", lines[-8:])
    splits = {
        split: {"source": str(folder / f"{split}.en"), "target": str(folder / f"{split}.de")}
        for split in ("train", "dev")
    }
    config = {
        "corpora": {"news": {"source": "en", "target": "de", **splits}},
        "experiments": [{"corpus": "news", "systems": [system], "seeds": [seed]}],
        "bpe": {"merges": 40_000},
        "tokenising": {"tokeniser": "moses"},
        "cleaning": {"keep_overlap": True},
        "training": PLAIN,
        "decoding": {"length_penalty": 1},
    }
    return merge(config, settings)


def news_lines(bench: Bench, language: str) -> list[str]:
    paths = sorted(bench.data.glob(f"news/en-de/*.{language}.gz"))
    return [line for path in paths for line in read_lines(path)]


def pieces(subwords: BpeVocabulary, ids: Path) -> list[str]:
    sentences = Sequences.open(ids).tolist()
    return [" ".join(subwords.pieces[id_] for id_ in sentence[:-1]) for sentence in sentences]


def fairseq_data(bench: Bench, train: Stage) -> Path:
    """The very token ids that our training job reads, binarised by fairseq."""
    codes = train.vocabularies[0]
    folder = bench.work / f"fairseq-{codes.name}"
    if not (folder / "valid.en-de.de.idx").exists():
        subwords = BpeVocabulary.load(codes)
        for split in ("train", "dev"):
            for side, language in (("source", "en"), ("target", "de")):
                ids = getattr(train.pairs if split == "train" else train.dev, side)
                write_lines(folder / f"{split}.{language}", pieces(subwords, ids))
        bench.fairseq(
            *("preprocess", "-s", "en", "-t", "de", "--destdir", folder, "--joined-dictionary"),
            *("--trainpref", folder / "train", "--validpref", folder / "dev"),
            *("--srcdict", codes / VOCABULARY),
        )
    return folder
