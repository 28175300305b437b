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
    from registry.tasks.measuring.judge import Judge, evaluate
    from registry.tasks.measuring.tries import Evaluation

__all__ = [
    "BadInput",
    "CannotRun",
    "Evaluation",
    "Judge",
    "RegistryError",
    "add",
    "best",
    "cite",
    "create_app",
    "digest",
    "evaluate",
    "report",
    "search",
    "show",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'registry' has no attribute {name!r}")
    is_the_judges = name in ("Evaluation", "Judge", "evaluate")
    module = "registry.tasks.measuring.judge" if is_the_judges else "registry.api"
    return getattr(import_module(module), name)
