"""Preparing a model to translate, by casting it or by swapping its linear layers."""

from torch import nn

from uvr_nmt.errors import UserError
from uvr_nmt.models.kernels import has_kernels
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.models.transformer import Transformer
from uvr_nmt.util.devices import DTYPES, pick_dtype
from uvr_nmt.util.provenance import processor_flags


def resolve_precision(model: Seq2Seq, precision: str) -> str:
    """`auto` is int8 on a CPU with instructions for it."""
    architecture = model.architecture
    fits = architecture.kind == "transformer" and has_kernels(model.output_weight)
    fits &= architecture.width % 16 == architecture.feed_forward % 16 == 0
    if precision == "int8" and not fits:
        raise UserError("int8 needs a CPU, numba, and a Transformer with widths divisible by 16")
    if precision != "auto":
        return precision
    if fits and "avx512_vnni" in processor_flags():
        return "int8"
    return next(name for name, dtype in DTYPES.items() if dtype == pick_dtype("auto", model.device))


def for_inference(model: Seq2Seq, precision: str) -> Seq2Seq:
    """Change the model in place."""
    model.eval().requires_grad_(False)
    if (precision := resolve_precision(model, precision)) != "int8":
        return model.to(DTYPES[precision])
    assert isinstance(model, Transformer)

    from uvr_nmt.models.kernels.int8 import Int8Linear

    for module in [*model.encoder.modules(), *model.decoder.modules()]:
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                cached = (
                    name == "key_value"
                )  # keys and values are cached in bf16, as attention is memory-bound
                setattr(module, name, Int8Linear(child.weight, child.bias, to_bf16=cached))
    if model.fusion and model.fusion.project.in_features % 16 == 0:
        project = model.fusion.project
        model.fusion.project = Int8Linear(project.weight, project.bias)  # type: ignore[assignment]
    model.logits = Int8Linear(model.output_weight, None).forward  # type: ignore[assignment]
    return model
