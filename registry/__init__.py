"""GPU kernel timings that anyone can clone, check offline, rerun and cite.

The names in `__all__` are the public API. Every other module and name in this package is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from registry.api import (
        BadInput,
        CannotRun,
        RegistryError,
        add,
        best,
        cite,
        create_app,
        digest,
        report,
        search,
        show,
        verify,
    )

__all__ = [
    "BadInput",
    "CannotRun",
    "RegistryError",
    "add",
    "best",
    "cite",
    "create_app",
    "digest",
    "report",
    "search",
    "show",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'registry' has no attribute {name!r}")
    return getattr(import_module("registry.api"), name)
