"""Compiling a model's layers for a GPU, where launching small kernels is most of an eager step."""

import logging
import os
import shutil
from importlib.util import find_spec

from torch import nn

from uvr_nmt.models.layers import Layer

MIN_BATCHES = 5000  # compiling takes about a minute, which fewer would not win back

log = logging.getLogger(__name__)


def worth_compiling(model: nn.Module, batches: int) -> bool:
    """Triton builds its launchers with a C compiler, which a machine need not have."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    on_gpu = next(model.parameters()).is_cuda
    return on_gpu and batches >= MIN_BATCHES and bool(compiler and find_spec("triton"))


def compile_layers(model: nn.Module, **options: object) -> None:
    """All encoder layers share one graph, and all decoder layers another, for any batch shape."""
    log.info("compiling the layers")
    for layer in model.modules():
        if isinstance(layer, Layer):
            layer.compile(dynamic=True, **options)
