"""Neural machine translation with universal visual representation."""

from typing import TYPE_CHECKING, Any

from uvr_nmt.errors import UserError

if TYPE_CHECKING:
    from uvr_nmt.translator import Translator

__all__ = ["Translator", "UserError"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `uvr --help` and a dry run must not pay.
    if name == "Translator":
        from uvr_nmt.translator import Translator

        return Translator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
