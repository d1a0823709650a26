"""Saving, loading and averaging a model folder's weights and vocabularies."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.manifest import (
    CURVE,
    FORMAT,
    MANIFEST,
    PHOTO_FOLDERS,
    WEIGHTS,
    Language,
    Manifest,
)
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.models.lstm import AttentionLstm
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import Decoding, Tokenising
from uvr_nmt.text.profile import SourceProfile
from uvr_nmt.text.tokenise import resolve_auto
from uvr_nmt.text.vocabularies import KINDS, kind_name
from uvr_nmt.text.vocabulary import Vocabulary
from uvr_nmt.util.atomic import new_folder, write_bytes, write_json, write_lines
from uvr_nmt.util.reading import read_json, read_versioned


def new_manifest(
    model: Seq2Seq,
    vocabularies: Mapping[str, Vocabulary],
    tokenising: Sequence[Tokenising],
    training: dict[str, Any],
) -> Manifest:
    """Describe a text model from the first language into the second. A joint vocabulary is one."""
    joint = len({tuple(vocabulary.pieces) for vocabulary in vocabularies.values()}) == 1
    codes = list(vocabularies)
    folders = ["subwords" if joint else f"subwords-{code}" for code in codes]
    return Manifest(
        architecture=model.architecture,
        parameters=model.count_parameters(),
        languages={
            code: Language(
                resolve_auto(settings), words.start_token(code), folder, kind_name(words)
            )
            for (code, words), settings, folder in zip(
                vocabularies.items(), tokenising, folders, strict=False
            )
        },
        directions=[(codes[0], codes[-1])],
        image_source="none",
        retrieval=None,
        decoding=Decoding(),
        training=training,
    )


def save_model(
    folder: Path, manifest: Manifest, model: Seq2Seq, vocabularies: Mapping[str, Vocabulary]
) -> None:
    """Write the weights, vocabularies and manifest. Other files must be there, to be hashed."""
    # A wrong number of heads would fit the weights' shapes, so they carry the architecture too.
    described = {"architecture": json.dumps(asdict(manifest.architecture))}
    write_bytes(folder / WEIGHTS, save(model.state_dict(), described))
    for code, language in manifest.languages.items():
        vocabularies[code].save(folder / language.subwords)
    manifest.seal(folder)


def save_profile(folder: Path, language: str, profile: SourceProfile) -> None:
    write_json(folder / f"profile-{language}.json", asdict(profile))


def load_profile(
    folder: Path, manifest: Manifest, language: str, vocabulary: Vocabulary
) -> SourceProfile:
    if language not in manifest.profiles:
        return SourceProfile.of_vocabulary(vocabulary, language)
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        return SourceProfile(**read_json(folder / f"profile-{language}.json"))


def write_curve(folder: Path, curve: Sequence[Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(name for row in curve for name in row))
    rows = ("\t".join(str(round(row.get(name, 0), 7)) for name in columns) for row in curve)
    write_lines(folder / CURVE, ["\t".join(columns), *rows])


def load_model(folder: Path, manifest: Manifest, device: torch.device) -> Seq2Seq:
    manifest.check_files(folder)
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        misfit = ValueError(f"{WEIGHTS} does not fit the architecture in {MANIFEST}")
        if manifest.architecture.fewest_parameters() > (folder / WEIGHTS).stat().st_size:
            raise misfit  # before a wrong manifest makes us allocate a huge model
        with safe_open(folder / WEIGHTS, "pt") as weights:
            described = json.loads((weights.metadata() or {}).get("architecture", "{}"))
        if not described.items() <= asdict(manifest.architecture).items():
            raise misfit
        try:
            model = new_model(manifest.architecture)
            model.load_state_dict(load_file(folder / WEIGHTS))
        except RuntimeError:
            raise misfit from None
    return model.to(device).eval()


def load_vocabularies(folder: Path, manifest: Manifest) -> dict[str, Vocabulary]:
    """Each language's vocabulary."""
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        kinds = {language.subwords: language.codec for language in manifest.languages.values()}
        loaded = {name: KINDS[kind].load(folder / name) for name, kind in kinds.items()}
        vocabularies = {
            code: loaded[language.subwords] for code, language in manifest.languages.items()
        }
        a, (source, target) = manifest.architecture, manifest.directions[0]
        sizes = len(vocabularies[source]), len(vocabularies[target])
        if sizes != (a.source_vocabulary or a.vocabulary, a.vocabulary):
            raise ValueError(f"the vocabulary does not fit the architecture in {MANIFEST}")
    return vocabularies


def new_model(architecture: Architecture) -> Seq2Seq:
    return {"transformer": Transformer, "lstm": AttentionLstm}[architecture.kind](architecture)


def average_models(folders: Sequence[Path], out: Path) -> None:
    """Write a model with the mean of their weights, and the first one's other files."""
    manifests = [Manifest.load(folder) for folder in folders]
    first, vocabularies = manifests[0], load_vocabularies(folders[0], manifests[0])
    mean: dict[str, torch.Tensor] = {}
    for folder, manifest in zip(folders, manifests, strict=True):
        model = load_model(folder, manifest, torch.device("cpu"))
        weights = model.state_dict()
        shapes = [{name: x.shape for name, x in w.items()} for w in (weights, mean or weights)]
        pieces = [
            [c.pieces for c in x.values()]
            for x in (load_vocabularies(folder, manifest), vocabularies)
        ]
        if shapes[0] != shapes[1] or pieces[0] != pieces[1]:
            raise UserError(f"{folder}: its shape or vocabulary is not that of {folders[0]}")
        if manifest.training.get("origin") != first.training.get("origin"):
            raise UserError(
                f"{folder} and {folders[0]} began from different random weights, so their mean "
                "would be useless. Give both to `uvr translate` as an ensemble instead."
            )
        mean = {name: mean.get(name, 0) + x / len(folders) for name, x in weights.items()}
    model.load_state_dict(mean)
    record = {"origin": first.training.get("origin"), "mean_of": [m.training for m in manifests]}
    with new_folder(out) as scratch:
        first.copy_files(folders[0], scratch)
        (scratch / CURVE).unlink(missing_ok=True)
        if (folders[0] / PHOTO_FOLDERS).exists():
            shutil.copy(folders[0] / PHOTO_FOLDERS, scratch)
        save_model(scratch, replace(first, training=record), model, vocabularies)
