"""A model whose weights are the mean of others'."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from uvr_nmt.atomic import new_folder
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.contents import load_codecs, load_model, save_model
from uvr_nmt.model_folder.manifest import CURVE, PHOTO_FOLDERS, Manifest


def average_models(folders: Sequence[Path], out: Path) -> None:
    """All but the weights is the first folder's."""
    manifests = [Manifest.load(folder) for folder in folders]
    first, codecs = manifests[0], load_codecs(folders[0], manifests[0])
    mean: dict[str, torch.Tensor] = {}
    for folder, manifest in zip(folders, manifests, strict=True):
        model = load_model(folder, manifest, torch.device("cpu"))
        weights = model.state_dict()
        shapes = [{name: x.shape for name, x in w.items()} for w in (weights, mean or weights)]
        pieces = [[c.pieces for c in x.values()] for x in (load_codecs(folder, manifest), codecs)]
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
        save_model(scratch, replace(first, training=record), model, codecs)
