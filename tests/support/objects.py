"""Git objects by hand: trees that Git would never write, and objects that are damaged."""

import subprocess
import zlib
from contextlib import contextmanager
from hashlib import sha1

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


def _file(reg, name):
    return reg.path / ".git" / "objects" / name[:2] / name[2:]


def _write_tree(reg, entries):
    body = b"".join(f"{mode} {name}\0".encode() + bytes.fromhex(at) for mode, name, at in entries)
    whole = b"tree %d\0%b" % (len(body), body)
    name = sha1(whole).hexdigest()
    if not _file(reg, name).exists():
        _file(reg, name).parent.mkdir(exist_ok=True)
        _file(reg, name).write_bytes(zlib.compress(whole))
    return name


def _entries(reg, tree):
    lines = (line.replace("\t", " ").split() for line in reg.git("ls-tree", tree).splitlines())
    return [(mode.lstrip("0"), name, at) for mode, _, at, name in lines]


def commit_with(reg, folder, change, parent="HEAD"):
    """A commit in which `folder` has the entries that `change` makes of its (mode, name, id)s."""

    def rebuilt(tree, below):
        entries = _entries(reg, tree)
        if not below:
            return _write_tree(reg, change(entries))
        inner = [(m, n, rebuilt(at, below[1:]) if n == below[0] else at) for m, n, at in entries]
        return _write_tree(reg, inner)

    _write_tree(reg, [])
    top = rebuilt(parent, folder.split("/") if folder else [])
    return reg.git("commit-tree", top, "-p", parent, "-m", "By hand")


def merged(reg, commit):
    """Whether real Git merges it into what is checked out."""
    command = ["git", "-C", reg.path, "merge", "-q", "--no-edit", commit]
    return subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def damaged(reg, path):
    """The committed object of this path, until the block ends."""
    file = _file(reg, reg.git("rev-parse", f"HEAD:{path}"))
    intact = file.read_bytes()
    file.chmod(0o644)
    file.write_bytes(b"not an object")
    yield
    file.write_bytes(intact)
