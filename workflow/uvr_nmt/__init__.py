"""Neural machine translation that needs less paired data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uvr_nmt.errors import UserError

if TYPE_CHECKING:
    from uvr_nmt.models.fusion import VisualFusion
    from uvr_nmt.translation.translator import Translator
    from uvr_nmt.vision.retrieval import Retriever
    from uvr_nmt.vision.table import LookupTable

__all__ = ["LookupTable", "Retriever", "Translator", "UserError", "VisualFusion"]

# Importing torch takes seconds, which `uvr --help` and a dry run must not pay.
_HOMES = {
    "LookupTable": "vision.table",
    "Retriever": "vision.retrieval",
    "Translator": "translation.translator",
    "VisualFusion": "models.fusion",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"uvr_nmt.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
