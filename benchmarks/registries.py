"""Large registries, made of copies of a real one. A copy varies each operation, and so the digest
of every workload, implementation, run, Publication and Note that leads to one.
"""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path

from registry.format import manifest, paths, strict_json
from registry.format.kinds import Kind
from registry.rules.records.references import dig
from registry.rules.sources.kernelbench.names import SOURCE as KERNELBENCH

File = tuple[str, bytes]
_DIGEST = re.compile(rb"sha256:[0-9a-f]{64}")


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True).strip()


def files_of(seed: Path) -> list[File]:
    """Each after all that it refers to. Only KernelBench's, so that figures stay comparable."""
    found = (path.relative_to(seed).as_posix() for path in seed.glob("records/**/*.json"))
    names = sorted((name for name in found if "attestations" not in name), key=paths.write_order)
    return list(_of_kernelbench([(name, (seed / name).read_bytes()) for name in names]))


def _of_kernelbench(files: list[File]) -> Iterator[File]:
    """The settings, its runs, all that they refer to, and what refers to those alone."""
    kept: set[bytes] = set()
    for path, data in reversed(files):
        source = dig(json.loads(data), "spec", "sourceNative", "source")
        if _digest_in(path) in kept or (Kind.RUN.folder in path and source == KERNELBENCH):
            kept.update([_digest_in(path), *_DIGEST.findall(data)])
    stored = {_digest_in(path) for path, _ in files}
    for path, data in files:
        referred = stored.intersection(_DIGEST.findall(data))
        is_setting = paths.address_of(path) is None
        if is_setting or _digest_in(path) in kept or (referred and referred <= kept):
            kept.add(_digest_in(path))
            yield path, data


def _digest_in(path: str) -> bytes:
    return f"sha256:{Path(path).stem}".encode()


def build(seed: Path, folder: Path, size: int) -> Path:
    """A bare repository, packed as a clone would be. One that an earlier run finished is kept."""
    if not (folder / "finished").exists():
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder], check=True)
        originals = files_of(seed)
        copies = (file for number in count() for file in _copy(originals, number))
        commit(folder, "main", islice(chain(originals, copies), size))
        git(folder, "repack", "-adfq")
        (folder / "finished").touch()
    return folder


def commit(folder: Path, branch: str, files: Iterable[File], parent: str | None = None) -> str:
    command = ["git", "-C", str(folder), "fast-import", "--quiet", "--force"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as importer:
        assert importer.stdin
        head = f"commit refs/heads/{branch}\ncommitter Benchmark <> 1790000000 +0000\ndata 0\n"
        importer.stdin.write((head + (f"from {parent}\n" if parent else "")).encode())
        for path, data in files:
            importer.stdin.write(b"M 644 inline %b\ndata %d\n%b" % (path.encode(), len(data), data))
    return git(folder, "rev-parse", branch)


def run_pages(folder: Path, number: int) -> list[str]:
    """Spread over all the runs."""
    names = git(folder, "ls-tree", "-r", "--name-only", "main:records/benchmark-run").split()
    return [f"/sha256/{Path(name).stem}" for name in names[:: len(names) // number or 1][:number]]


def slower_runs(seed: Path, groups: int | None = None) -> Iterator[File]:
    """New runs that join existing groups, and change no rank."""
    runs = [
        data for path, data in files_of(seed) if Kind.RUN.folder in path and b"latencyNs" in data
    ][:groups]
    for number in count():
        document = json.loads(runs[number % len(runs)])
        document["spec"].pop("sourceNative", None)
        document["spec"]["timing"]["latencyNs"] = {"mean": 10**12 + number}
        run = manifest.from_document(document)
        yield run.path, run.stored_bytes()


def _copy(originals: list[File], number: int) -> Iterator[File]:
    renamed: dict[bytes, bytes] = {}
    for path, original in originals:
        address = paths.address_of(path)
        data = _DIGEST.sub(lambda match: renamed.get(match[0], match[0]), original)
        if address and address.shelf is Kind.OPERATION:
            document = json.loads(data)
            document["spec"]["semantics"]["expression"] = f"copy {number} of {address.digest[-8:]}"
            data = strict_json.dumps(document)
        if address and data != original:
            varied = manifest.read(data)
            renamed[address.digest.encode()] = varied.digest.encode()
            yield varied.path, data
