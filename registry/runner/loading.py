"""Makes a module of a problem's or a candidate's code, in the worker's own folder.

It is loaded from real files, because Triton and torch.compile read their source back.
"""

import os
import sys
from importlib import import_module, invalidate_caches, util
from pathlib import Path
from types import ModuleType

from registry.runner.source_tree import SourceTree


def load(role: str, source: bytes) -> ModuleType:
    """`role` names the module, or the folder of its files."""
    if (tree := SourceTree.of(source)) is None:
        return _from_file(role, _write(Path(f"{role}.py").absolute(), source))
    folder = unpack(role, tree)
    entry = folder / tree.entry
    # The problem and the candidate may each have a `utils` of their own.
    for name in [name for name in sys.modules if name.partition(".")[0] in tree.top_level_names]:
        if str(getattr(sys.modules[name], "__file__", "")).startswith(str(folder.parent)):
            del sys.modules[name]
    sys.path[:0] = dict.fromkeys([str(entry.parent), str(folder)])
    invalidate_caches()
    if "/" not in tree.entry:
        return _from_file(role, entry)
    return import_module(tree.entry.removesuffix(".py").removesuffix("/__init__").replace("/", "."))


def unpack(role: str, tree: SourceTree) -> Path:
    """The folder. What lies beside the entry file can also be opened by its bare name."""
    folder = Path(f"{role}.files").absolute()
    for path, text in tree.files.items():
        _write(folder / path, text.encode())
    for beside in (folder / tree.entry).parent.iterdir():
        if beside.suffix != ".py" and not os.path.lexists(beside.name):
            Path(beside.name).symlink_to(beside)
    return folder


def _write(path: Path, data: bytes) -> Path:
    """One that is there from the last attempt is left alone, or ninja would build it again."""
    if path.is_symlink() or not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(data)
    return path


def _from_file(name: str, path: Path) -> ModuleType:
    spec = util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
