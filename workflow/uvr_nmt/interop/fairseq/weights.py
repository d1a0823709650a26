"""A Transformer's shape and weights, in our names and in fairseq's."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from uvr_nmt.models.architecture import Architecture

# Replacements that turn our weight names into fairseq's, applied in order.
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
    (r"^embedding", "decoder.embed_tokens"),
    (r"^source_embedding", "encoder.embed_tokens"),
    (r"^untied", "decoder.output_projection"),
    (r"^fusion", "encoder.fusion"),
)
SOURCE, TARGET, OUTPUT = (
    f"{name}.weight"
    for name in ("encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection")
)


def arguments(architecture: Architecture, plugin: bool = False) -> dict[str, Any]:
    """The fairseq options that build the same Transformer, with our plugin or without."""
    a = architecture
    stack = {
        "layers": a.layers,
        "embed_dim": a.width,
        "ffn_embed_dim": a.feed_forward,
        "attention_heads": a.heads,
        "normalize_before": a.pre_norm,
    }
    options = {
        "task": "uvr_translation" if plugin else "translation",
        "arch": "uvr_transformer" if plugin else "transformer",
        "share_all_embeddings": not (a.source_vocabulary or a.untied_output),
        "share_decoder_input_output_embed": not a.untied_output,
        "dropout": a.dropout,
        "attention_dropout": a.attention_dropout,
        **{f"{side}_{name}": v for side in ("encoder", "decoder") for name, v in stack.items()},
        "decoder_layers": a.decoder_layers or a.layers,
    }
    images: dict[str, Any] = {"image_width": a.image_width or 0, "interpolate": a.interpolate}
    images["fixed_gate"] = a.fixed_gate or 0.0
    return options | images if plugin else options


def to_fairseq(ours: Mapping[str, Tensor]) -> dict[str, Tensor]:
    theirs: dict[str, Tensor] = {}
    for name, tensor in ours.items():
        parts = _their_names(name)
        halves = [half.clone() for half in tensor.chunk(2)] if len(parts) == 2 else [tensor]
        theirs |= dict(zip(parts, halves, strict=True))
    # Without a version, fairseq takes a checkpoint for an old one and drops the final norms.
    versions = {f"{side}.version": torch.tensor([3.0]) for side in ("encoder", "decoder")}
    return {SOURCE: theirs[TARGET], OUTPUT: theirs[TARGET]} | theirs | versions


def from_fairseq(theirs: Mapping[str, Tensor], names: Iterable[str]) -> dict[str, Tensor]:
    """Our weights of those names. It raises ValueError unless they are all that `theirs` has."""
    wanted = {name: _their_names(name) for name in names}
    used = {part for parts in wanted.values() for part in parts}
    spare = {name for name in theirs if not name.endswith(("version", "_float_tensor"))}
    if odd := sorted((spare - used - {SOURCE, OUTPUT}) | (used - spare)):
        raise ValueError(f"{'it has' if odd[0] in spare else 'it lacks'} {odd[0]}")
    return {
        name: (
            torch.cat([theirs[p] for p in parts]) if len(parts) == 2 else theirs[parts[0]]
        ).float()
        for name, parts in wanted.items()
    }


def _their_names(name: str) -> list[str]:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    if "attn.key_value" in name:
        return [name.replace("key_value", part) for part in ("k_proj", "v_proj")]
    return [name]
