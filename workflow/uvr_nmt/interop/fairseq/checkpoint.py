"""Reading a fairseq checkpoint without fairseq, and without running anything that it names."""

import pickle
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from uvr_nmt.errors import UserError

# Classes that checkpoints mention beside the weights. Each is read as a stub.
STAND_INS = (
    *(
        f"fairseq.{m}meters.{c}Meter"
        for m in ("", "logging.")
        for c in ("Average", "Time", "Stopwatch")
    ),
    *(f"omegaconf.nodes.{kind}Node" for kind in ("Any", "String", "Integer", "Float", "Boolean")),
    *("omegaconf.dictconfig.DictConfig", "omegaconf.listconfig.ListConfig", "typing.Any"),
    *("omegaconf.base.ContainerMetadata", "omegaconf.base.Metadata"),
    *("numpy.dtype", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"),
    *("numpy.ndarray", "numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct"),
)


class PickleStub:
    def __init__(self, *arguments: Any) -> None:
        self.state: Any = {}

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The model's and task's options, under their command-line names, and the weights."""
    allowed: list[Any] = [Namespace, defaultdict, dict, list, int, str]
    allowed += [(PickleStub, name) for name in STAND_INS]
    try:
        with torch.serialization.safe_globals(allowed):
            stored = torch.load(path, map_location="cpu", weights_only=True)
        config = _plain(stored.get("cfg")) or {}
        sections = config.get("task"), config.get("model"), _plain(stored.get("args"))
        options = {k: v for section in sections for k, v in _flat(section or {}).items()}
        return options, dict(stored["model"])
    except pickle.UnpicklingError as error:
        cause = next(
            (line for line in str(error).splitlines() if "GLOBAL" in line), "it is damaged"
        )
        named = cause.partition("GLOBAL ")[2].partition(" ")[0]
        cause = f"it would run {named}" if named else cause
        raise UserError(
            f"{path}: cannot be read safely as a fairseq checkpoint ({cause})"
        ) from None
    except (RuntimeError, EOFError, LookupError, AttributeError, TypeError, ValueError) as error:
        raise UserError(f"{path}: not a fairseq checkpoint ({error!r})") from None


def _plain(value: Any) -> Any:
    if isinstance(value, PickleStub) and isinstance(value.state, dict):  # one of OmegaConf's nodes
        value = value.state.get("_content", value.state.get("_val"))
    value = vars(value) if isinstance(value, Namespace) else value
    return {k: _plain(v) for k, v in value.items()} if isinstance(value, dict) else value


def _flat(options: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Hydra's `encoder.layers` is the command line's `encoder_layers`."""
    flat: dict[str, Any] = {}
    for name, value in options.items():
        flat |= _flat(value, f"{name}_") if isinstance(value, dict) else {prefix + name: value}
    return flat
