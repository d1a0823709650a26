"""Preparing a model to translate, by casting it or by swapping its linear layers."""

import torch
from torch import nn

from uvr_nmt.errors import UserError
from uvr_nmt.hardware import pick_dtype
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.settings import SearchPrecision


def for_inference(model: Seq2Seq, precision: SearchPrecision) -> Seq2Seq:
    """Change the model in place. `auto` is int8 on a CPU with instructions for it."""
    model.eval().requires_grad_(False)
    device, architecture = model.device, model.architecture
    fits = device.type == "cpu" and architecture.width % 16 == architecture.feed_forward % 16 == 0
    fits &= isinstance(model, Transformer)
    if precision == "auto" and fits and torch.cpu.get_capabilities().get("avx512_vnni"):
        precision = "int8"
    if precision != "int8":
        return model.to(pick_dtype(precision, device))
    if not (fits and isinstance(model, Transformer)):
        raise UserError("int8 needs a CPU, and a Transformer whose widths are multiples of 16")

    from uvr_nmt.kernels.int8 import Int8Linear

    for module in [*model.encoder.modules(), *model.decoder.modules()]:
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                cached = name == "key_value"  # attention waits mostly for memory
                setattr(module, name, Int8Linear(child.weight, child.bias, to_bf16=cached))
    if model.fusion and model.fusion.project.in_features % 16 == 0:
        project = model.fusion.project
        model.fusion.project = Int8Linear(project.weight, project.bias)  # type: ignore[assignment]
    model.logits = Int8Linear(model.output_weight, None).forward  # type: ignore[assignment]
    return model
