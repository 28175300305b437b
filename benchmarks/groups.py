"""How costs grow with the size of one comparison group or study, in CPU time."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import registries
from benchmarks.measuring import cpu_seconds, in_turn, registry, row
from benchmarks.questions import milliseconds
from benchmarks.samples import PROBLEM
from registry.format import paths
from tests.support import builder


def growth(seed: Path, scratch: Path, size: int) -> None:
    folder, members = _one_group(seed, scratch, 10 * size, beside_others=True)
    others = [
        f"/sha256/{Path(path).stem}" for path, _ in registries.files_of(seed) if "-run/" in path
    ]
    spent = milliseconds(folder, [others[-1], members[0], *others[:400], *members[1:201]])
    inside, ordinary = (
        mean(map(spent.__getitem__, some)) for some in (members[1:201], others[200:400])
    )
    row(f"A run's page in a group of {10 * size:,}", inside, "an ordinary one", ordinary, "ms")
    row("That group's first", spent[members[0]], "an ordinary one", ordinary, "ms")
    large, small = (_costs(*_one_group(seed, scratch, n)) for n in (size, size // 10))
    for name in large:
        row(
            f"`{name}`, a group of {size:,}",
            large[name],
            f"one of {size // 10:,}",
            small[name],
            "s",
        )


def _costs(folder: Path, members: list[str]) -> dict[str, float]:
    cpu_seconds(registry(folder, "search"))  # builds the index
    with TemporaryDirectory() as site:
        export = cpu_seconds(registry(folder, "export", "site", site))
    paper = "\n\n".join(f"See {member}." for member in members).encode()
    check = cpu_seconds(registry(folder, "cite", "--check", "-"), input=paper)
    return {"export site": export, "cite --check": check}


def _one_group(
    seed: Path, scratch: Path, size: int, *, beside_others: bool = False
) -> tuple[Path, list[str]]:
    """A bare registry, and the pages of the group's runs."""
    runs = list(islice(registries.slower_runs(seed, groups=1), size))
    files = registries.files_of(seed)
    if not beside_others:
        needed = runs[0][1]
        for path, data in reversed(files):
            needed += data if paths.digest_at(path).encode() in needed else b""
        files = [
            (p, data)
            for p, data in files
            if not paths.address_of(p) or paths.digest_at(p).encode() in needed
        ]
    folder = scratch / f"group-{size}"
    if not folder.exists():
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder], check=True)
        registries.commit(folder, "main", [*files, *runs])
    return folder, [f"/sha256/{Path(path).stem}" for path, _ in runs]


def studies(scratch: Path, size: int) -> None:
    """Of made-up entries, from the tests' builder."""
    shutil.rmtree(folder := scratch / "studies", ignore_errors=True)
    tests: Any = builder
    made = tests.Registry.create(folder)
    entries = [made.entry(f"entry {number}", slow=10**6 + number) for number in range(size)]
    digests = [made.study(*entries[:number]).digest for number in (size, size // 10)]
    made.commit()
    cpu_seconds(registry(folder, "search"))  # builds the index
    large, small = (cpu_seconds(registry(folder, "report", digest, "--json")) for digest in digests)
    row(f"`report`, a study of {size:,}", large, f"one of {size // 10:,}", small, "s")


def tables(folder: Path, size: int) -> None:
    """Importing a table of claims with their code, into an empty registry."""
    folder.mkdir(parents=True, exist_ok=True)

    def importing(rows: int) -> Callable[[], None]:
        claims = (
            {
                "label": f"p{n}",
                "problem": f"{PROBLEM}# {n}\n",
                "candidate": f"import k{n}\n",
                "speedup": 1 + n / rows,
            }
            for n in range(rows)
        )
        (table := folder / f"{rows}.jsonl").write_text("\n".join(map(json.dumps, claims)))

        def into_a_new_registry() -> None:
            with tempfile.TemporaryDirectory(dir=folder) as new:
                about = ["--card", "NVIDIA L4", "--date", "2026-03-05"]
                for words in (["init", new], ["-C", new, "import", "table", str(table), *about]):
                    subprocess.run(
                        [sys.executable, "-m", "registry", *words], check=True, capture_output=True
                    )

        return into_a_new_registry

    small, large = in_turn(importing(size // 10), importing(size))
    row(f"`import table`, {size:,} rows", large, f"{size // 10:,} rows", small, "s")
