"""A model folder's weights and vocabulary."""

import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from uvr_nmt.formats import read_versioned
from uvr_nmt.model_folder.manifest import FORMAT, MANIFEST, WEIGHTS, Language, Manifest
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.text.subwords import Subwords


def save_model(folder: Path, manifest: Manifest, model: Transformer, subwords: Subwords) -> None:
    manifest.save(folder)
    save_file(model.state_dict(), folder / WEIGHTS)
    shutil.copymode(folder / MANIFEST, folder / WEIGHTS)  # safetensors leaves its file private
    for name in {language.subwords for language in manifest.languages.values()}:
        subwords.save(folder / name)


def load_model(folder: Path, manifest: Manifest, device: torch.device) -> Transformer:
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        model = Transformer(manifest.architecture)
        try:
            model.load_state_dict(load_file(folder / WEIGHTS), assign=True)
        except RuntimeError:
            raise ValueError(f"{WEIGHTS} does not fit the architecture in {MANIFEST}") from None
    return model.to(device).eval()


def load_subwords(folder: Path, manifest: Manifest, language: Language) -> Subwords:
    with read_versioned(folder / MANIFEST, FORMAT, "model"):
        subwords = Subwords.load(folder / language.subwords)
        if len(subwords) != manifest.architecture.vocabulary:
            raise ValueError(f"the vocabulary does not fit the architecture in {MANIFEST}")
    return subwords
