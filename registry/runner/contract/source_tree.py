"""Code of several files as one artifact, so that one digest pins all of it.

It is JSON: the entry file's path, each file's text by its path, the installed packages that it
imports with their pins, and any settings of its convention. Code of one Python file that needs
none of that is stored as the file itself.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

FORMAT = "kernel-registry/sources/v1"
MAX_FILES = 1000
_START = f'{{\n "format": "{FORMAT}"'.encode()
_PATH = re.compile(r"\w[\w.+ -]{0,99}(/\w[\w.+ -]{0,99}){0,9}")


@dataclass(frozen=True)
class SourceTree:
    entry: str
    files: dict[str, str]
    packages: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: bytes) -> "SourceTree | None":
        """None if the code is one plain file. Raises ValueError unless `to_bytes` wrote it."""
        if not data.startswith(_START):
            return None
        try:
            given = json.loads(data)
            tree = cls(
                given["entry"],
                dict(given["files"]),
                dict(given["packages"]),
                dict(given["settings"]),
            )
            texts = [*tree.files.values(), *tree.packages.values()]
            is_sound = all(isinstance(text, str) for text in texts) and tree.to_bytes() == data
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError("its list of source files is malformed") from error
        if not is_sound:
            raise ValueError("its list of source files is malformed")
        return tree

    @property
    def top_level_names(self) -> set[str]:
        """Those that an import finds among its files: at the top, or beside the entry file."""
        return {path.partition("/")[0].removesuffix(".py") for path in self._module_paths()}

    @property
    def regular_names(self) -> set[str]:
        """Those that hide an installed package, which a folder with no `__init__.py` does not."""
        modules = (path.removesuffix("/__init__.py") for path in self._module_paths())
        return {module.removesuffix(".py") for module in modules if "/" not in module}

    def _module_paths(self) -> list[str]:
        beside = self.entry.rpartition("/")[0] + "/"
        paths = [*self.files, *(path.removeprefix(beside) for path in self.files)]
        return [path for path in paths if path.endswith(".py")]

    def to_bytes(self) -> bytes:
        """Raises ValueError if the files could not all be written inside one folder."""
        if self.entry not in self.files or len(self.files) > MAX_FILES:
            raise ValueError(f"it needs its entry file, and at most {MAX_FILES} files")
        folders = {path[: slash.start()] for path in self.files for slash in re.finditer("/", path)}
        for path in self.files:
            if not _PATH.fullmatch(path) or path in folders:
                raise ValueError(f"{path[:100]!r} is not a plain path inside its folder")
        parts = {
            "entry": self.entry,
            "packages": self.packages,
            "settings": self.settings,
            "files": self.files,
        }
        ordered = {
            name: json.loads(json.dumps(part, sort_keys=True)) for name, part in parts.items()
        }
        return json.dumps({"format": FORMAT, **ordered}, indent=1, ensure_ascii=False).encode()
