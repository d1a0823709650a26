"""A model as a fairseq checkpoint, with its dictionaries."""

import shutil
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch

from uvr_nmt.errors import UserError
from uvr_nmt.interop.fairseq.weights import arguments, to_fairseq
from uvr_nmt.model_folder.contents import load_model, load_vocabularies
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.text.special import EOS
from uvr_nmt.text.vocabulary import VOCABULARY, Vocabulary
from uvr_nmt.util.atomic import new_folder, write_json

CHECKPOINT = "checkpoint.pt"
TOKENISING = "tokenising.json"  # by language, since a checkpoint does not say


def export(folder: Path, out: Path) -> None:
    manifest = Manifest.load(folder)
    if manifest.image_source != "none":
        raise UserError(f"{folder}: this model reads images, which fairseq's Transformer cannot")
    if len(manifest.directions) > 1 or manifest.architecture.kind != "transformer":
        raise UserError(f"{folder}: only a Transformer with one direction can be exported")
    if any(language.start_token != EOS for language in manifest.languages.values()):
        raise UserError(f"{folder}: this model starts from a language tag, which fairseq cannot")
    model, vocabularies = (
        load_model(folder, manifest, torch.device("cpu")),
        load_vocabularies(folder, manifest),
    )
    with new_folder(out) as scratch:
        tokenising = {code: asdict(each.tokenising) for code, each in manifest.languages.items()}
        write_json(scratch / TOKENISING, tokenising)
        write_checkpoint(
            scratch, model, {code: vocabularies[code] for code in manifest.directions[0]}
        )


def write_checkpoint(
    folder: Path, model: Seq2Seq, vocabularies: Mapping[str, Vocabulary], plugin: bool = False
) -> None:
    """`vocabularies` has the source's and then the target's, by language."""
    for code, vocabulary in vocabularies.items():
        vocabulary.save(folder)
        shutil.move(folder / VOCABULARY, folder / f"dict.{code}.txt")
    source, target = (list(vocabularies) * 2)[:2]  # they may be one language
    options = arguments(model.architecture, plugin)
    checkpoint = {
        "args": Namespace(**options, source_lang=source, target_lang=target),
        "model": to_fairseq(model.state_dict()),
        # fairseq reads these even to translate.
        "optimizer_history": [{"optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }
    torch.save(checkpoint, folder / CHECKPOINT)
