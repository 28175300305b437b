"""Which paths a confined worker may read and write. Everything else is closed to it."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/opt",
    "/nix/store",
    "/proc",
    "/sys",
)
# Not all of /etc, where root could read the host's keys and passwords.
_SETTINGS = ("ld.so.*", "python3*", "localtime", "passwd", "group", "nsswitch.conf", "*-release")
_DEVICES = ("null", "zero", "full", "random", "urandom")
_CARDS = ("nvidia*", "dxg")
_TOOLS = ("cc", "gcc", "c++", "g++", "clang", "nvcc", "ninja", "nvidia-smi")
_PATH_VARIABLES = (
    *("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("CUDA_HOME", "CUDA_PATH", "NVCC_CCBIN"),
)


@dataclass(frozen=True)
class Confinement:
    readable: list[str]

    @classmethod
    def of(cls, environment: dict[str, str], hidden: Iterable[Path]) -> "Confinement":
        """`environment` is the workers'. `hidden` paths stay closed even inside an open folder."""
        wanted = {path.resolve() for path in _wanted(environment) if path.is_absolute()}
        closed = {path.resolve() for path in (*hidden, Path("~").expanduser(), Path("/etc"))}
        # An editable install puts a whole clone on Python's path.
        closed |= {path for path in wanted if os.access(path / "records/registry.json", os.F_OK)}
        return cls(sorted({str(part) for path in wanted for part in _without(path, closed)}))

    def for_worker(
        self, home: Path, also_readable: Iterable[Path], *, with_cards: bool
    ) -> dict[str, list[str]]:
        """The arguments of sandbox.enter. The driver makes some devices only on first use."""
        names = (*_DEVICES, *_CARDS) if with_cards else _DEVICES
        devices = (path for name in names for path in Path("/dev").glob(name))
        return {
            "readable": [*self.readable, *map(str, also_readable)],
            "writable": [str(home), *map(str, devices)],
        }


def _wanted(environment: dict[str, str]) -> Iterator[Path]:
    yield from map(Path, (*_SYSTEM, sys.prefix, sys.base_prefix, sys.executable))
    for pattern in _SETTINGS:
        yield from Path("/etc").glob(pattern)
    for folder in map(Path, [*sys.path, *environment["PYTHONPATH"].split(os.pathsep)]):
        yield folder
        if folder.name.endswith("-packages"):  # some installers link each package from a store
            yield from (package for package in folder.glob("*") if package.is_symlink())
    for name, value in environment.items():
        if name in _PATH_VARIABLES or (name.startswith("TRITON_") and name.endswith("_PATH")):
            yield from map(Path, value.split(os.pathsep))
    for tool in (*_TOOLS, *map(environment.get, ("CC", "CXX", "NVCC_CCBIN"))):
        if program := tool and shutil.which(tool, path=environment["PATH"]):
            yield from _installation(Path(program).resolve())


def _installation(program: Path) -> Iterator[Path]:
    """A compiler needs the headers and helpers beside its bin folder."""
    yield program
    if program.name not in ("ninja", "nvidia-smi") and program.parent.name == "bin":
        prefix = program.parent.parent
        yield from (prefix / part for part in ("bin", "include", "lib", "lib64", "libexec"))
        yield from (prefix / part for part in ("nvvm", "targets"))


def _without(path: Path, closed: set[Path]) -> Iterator[Path]:
    """Landlock can only grant, so a folder that holds a closed path is granted in pieces."""
    if path in closed:
        return
    if not any(path in other.parents for other in closed):
        yield path
    elif path != path.parent:  # never the pieces of /
        for child in path.glob("*"):
            if not child.is_symlink():
                yield from _without(child, closed)
