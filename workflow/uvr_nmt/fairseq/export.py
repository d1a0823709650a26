"""A text model as a fairseq checkpoint, with its dictionaries and BPE codes."""

import re
import shutil
from argparse import Namespace
from pathlib import Path

import torch
from torch import Tensor

from uvr_nmt.atomic import replacing
from uvr_nmt.errors import UserError
from uvr_nmt.model_folder.contents import load_model
from uvr_nmt.model_folder.manifest import Manifest
from uvr_nmt.models.architecture import Architecture
from uvr_nmt.text.subwords import CODES, VOCABULARY

# Ours to fairseq's, applied in order.
RENAMES = (
    (r"^(encoder|decoder)\.", r"\1.layers."),
    (r"^(encoder|decoder)_norm", r"\1.layer_norm"),
    ("self_attention", "self_attn"),
    ("cross_attention", "encoder_attn"),
    ("self_norm", "self_attn_layer_norm"),
    ("cross_norm", "encoder_attn_layer_norm"),
    ("feed_forward_norm", "final_layer_norm"),
    (r"feed_forward\.expand", "fc1"),
    (r"feed_forward\.output", "fc2"),
    ("query", "q_proj"),
    ("output", "out_proj"),
)
EMBEDDINGS = ("encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection")


def export(folder: Path, out: Path) -> None:
    manifest = Manifest.load(folder)
    if manifest.image_source != "none":
        raise UserError(f"{folder}: this model reads images, which fairseq's Transformer cannot")
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out}: is not empty. Name a new folder.")
    source, target = manifest.directions[0]
    model = load_model(folder, manifest, torch.device("cpu"))
    checkpoint = {
        "args": Namespace(
            **arguments(manifest.architecture), source_lang=source, target_lang=target
        ),
        "model": _rename(model.state_dict()),
        # fairseq reads these even to translate.
        "optimizer_history": [{"optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}],
        "extra_state": {"train_iterator": None},
    }
    with replacing(out) as scratch:
        scratch.mkdir()
        torch.save(checkpoint, scratch / "checkpoint.pt")
        for code, language in manifest.languages.items():
            shutil.copyfile(folder / language.subwords / VOCABULARY, scratch / f"dict.{code}.txt")
            shutil.copyfile(folder / language.subwords / CODES, scratch / CODES)


def arguments(architecture: Architecture) -> dict[str, str | float]:
    """The fairseq options that build the same Transformer."""
    stack = {
        "layers": architecture.layers,
        "embed_dim": architecture.width,
        "ffn_embed_dim": architecture.feed_forward,
        "attention_heads": architecture.heads,
        "normalize_before": architecture.pre_norm,
    }
    return {
        "task": "translation",
        "arch": "transformer",
        "share_all_embeddings": True,
        "dropout": architecture.dropout,
        "attention_dropout": architecture.attention_dropout,
        **{f"{side}_{name}": v for side in ("encoder", "decoder") for name, v in stack.items()},
    }


def _rename(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    embedding = ours.pop("embedding.weight")
    theirs = {f"{name}.weight": embedding for name in EMBEDDINGS}
    # Without a version, fairseq takes a checkpoint for an old one and drops the final norms.
    theirs |= {f"{side}.version": torch.tensor([3.0]) for side in ("encoder", "decoder")}
    for name, tensor in ours.items():
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        if "key_value" in name:
            for part, half in zip(("k_proj", "v_proj"), tensor.chunk(2), strict=True):
                theirs[name.replace("key_value", part)] = half.clone()
        else:
            theirs[name] = tensor
    return theirs
