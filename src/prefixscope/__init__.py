"""See where an LLM prompt cache breaks, what it costs, and what another layout would save."""

from typing import TYPE_CHECKING, Any

from prefixscope.errors import InputError

if TYPE_CHECKING:
    from prefixscope.analysis import Analysis, analyze

__all__ = ["Analysis", "InputError", "analyze"]


def __getattr__(name: str) -> Any:
    """Imports the analysis on first use, so that `--help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(name)
    import importlib

    return getattr(importlib.import_module("prefixscope.analysis"), name)
