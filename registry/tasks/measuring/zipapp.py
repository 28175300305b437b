"""The runner as one file, the same bytes each time."""

from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable

from registry.format.archive import archive

RUNNER_FILE = "rerun_h100.pyz"
_MAIN = b"import sys\n\nfrom registry.runner.main import main\n\nsys.exit(main())\n"


def zipapp() -> bytes:
    members = dict(_python_files(resources.files("registry.runner"), "registry/runner"))
    members |= {"__main__.py": _MAIN, "registry/__init__.py": b""}
    return archive(members, b"#!/usr/bin/env python3\n")


def _python_files(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for item in folder.iterdir():
        if item.is_dir():
            yield from _python_files(item, f"{prefix}/{item.name}")
        elif item.name.endswith(".py"):
            yield f"{prefix}/{item.name}", item.read_bytes().replace(b"\r\n", b"\n")
