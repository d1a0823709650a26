"""Operations that torch's CPU kernels are slow at for sentence lengths, compiled by numba.

Each stands in for a few torch calls, and is tested against them. Import them only once `available`
says so: a GPU machine need not have numba, and a new NumPy may be ahead of it.
"""

import logging
from functools import cache
from importlib import import_module

import torch

log = logging.getLogger(__name__)


@cache
def available() -> bool:
    try:
        import_module("uvr_nmt.models.kernels.simd")
    except ImportError as error:
        log.warning(f"numba cannot be used ({error}), so torch's slower operations are")
        return False
    return True


def has_kernels(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype in (torch.float32, torch.bfloat16) and available()
