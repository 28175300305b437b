"""Finds modules that a record's code loaded from where no digest or version pins them."""

import os
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from registry.runner.conventions import loading

_ENVIRONMENT = ("torch", "triton")
_CACHES = ("TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")


@cache
def files_at_the_start() -> set[str | None]:
    """Those of the modules that were loaded when this was first called."""
    return {_file_of(module) for module in sys.modules.copy().values()}


class Origins:
    """Make it before any of a record's code is loaded, which may change the search path."""

    def __init__(self) -> None:
        self._search_path = list(sys.path)
        self._known = files_at_the_start()
        self._folders = [
            str(Path.cwd()),  # the unpacked trees, and what is built from them
            str(Path(__file__).parents[1]),
            *map(sysconfig.get_path, ("stdlib", "platstdlib")),
            *site.getsitepackages(),
            site.getusersitepackages(),
        ]

    def unpinned(self) -> list[str]:
        """Their files."""
        folders = [*self._folders, *filter(None, map(os.environ.get, _CACHES))]
        inside = tuple(f"{os.path.normpath(folder)}{os.sep}" for folder in folders)
        files = {
            _file_of(module)
            for name, module in loading.all_modules()
            if name.partition(".")[0] not in _ENVIRONMENT
        }
        outside = {file for file in files - self._known if file and not file.startswith(inside)}
        outside = {file for file in outside if not _was_built(Path(file))}
        return sorted(outside - self._installed()) if outside else []

    def _installed(self) -> set[str]:
        """Slow, and needed only for a distribution that lies outside Python's own folders."""
        files: set[str] = set()
        for distribution in metadata.distributions(path=self._search_path):
            with suppress(OSError, ValueError):
                listed = (distribution.read_text("RECORD") or "").splitlines()
                folder = distribution.locate_file("")
                files.update(os.path.normpath(f"{folder}/{row.split(',')[0]}") for row in listed)
        return files


def _file_of(module: object) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return os.path.abspath(file) if isinstance(file, str) else None  # noqa: PTH100 (links stay)


def _was_built(file: Path) -> bool:
    """Whether torch built it, in a build folder that the code chose."""
    with suppress(OSError):
        return file.suffix == ".so" and file.with_name("build.ninja").is_file()
    return False
