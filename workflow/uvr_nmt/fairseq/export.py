"""A model as a fairseq checkpoint, with its dictionaries."""

import shutil
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

import torch

from uvr_nmt.atomic import new_folder
from uvr_nmt.errors import UserError
from uvr_nmt.fairseq.weights import arguments, to_fairseq
from uvr_nmt.model_folder.contents import load_codecs, load_model
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.text.codec import VOCABULARY, Codec

CHECKPOINT = "checkpoint.pt"


def export(folder: Path, out: Path) -> None:
    manifest = Manifest.load(folder)
    if manifest.image_source != "none":
        raise UserError(f"{folder}: this model reads images, which fairseq's Transformer cannot")
    if len(manifest.directions) > 1 or manifest.architecture.kind != "transformer":
        raise UserError(f"{folder}: only a Transformer with one direction can be exported")
    model, codecs = load_model(folder, manifest, torch.device("cpu")), load_codecs(folder, manifest)
    with new_folder(out) as scratch:
        write_checkpoint(scratch, model, {code: codecs[code] for code in manifest.directions[0]})


def write_checkpoint(
    folder: Path, model: Seq2Seq, codecs: Mapping[str, Codec], plugin: bool = False
) -> None:
    """`codecs` has the source's and then the target's, by language."""
    for code, codec in codecs.items():
        codec.save(folder)
        shutil.move(folder / VOCABULARY, folder / f"dict.{code}.txt")
    source, target = (list(codecs) * 2)[:2]  # they may be one language
    options = arguments(model.architecture, plugin)
    checkpoint = {
        "args": Namespace(**options, source_lang=source, target_lang=target),
        "model": to_fairseq(model.state_dict()),
        # fairseq reads these even to translate.
        "optimizer_history": [{"optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }
    torch.save(checkpoint, folder / CHECKPOINT)
